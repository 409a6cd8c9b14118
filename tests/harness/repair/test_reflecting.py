"""A model explains the fault, and the next attempt hears of it."""

import pytest

from evalmill import ContextOverflow, Harness, repair
from evalmill.assembly import build_harness
from evalmill.benchmarks import load_benchmark
from evalmill.settings import HarnessSettings
from tests.support.agents import Says, is_good, paid, toolbox_of


async def test_the_latest_reflection_is_in_the_prompt_and_in_the_bill():
    agent, critic = Says(paid("one"), paid("two")), Says(paid("FIRST", 100), paid("SECOND", 100))
    result = await Harness(agent, is_good, repair=repair.reflection(critic)).run("task")
    assert "<two> is not good" in critic.prompts[1]
    assert ["FIRST" in each for each in agent.prompts] == [False, True, False]
    assert "<two> is not good\n\nA reflection on that attempt:\nSECOND" in agent.prompts[2]
    assert (result.usage.tokens, len({*agent.seeds, *critic.seeds})) == (230, 5)
    assert result.attempts[0].verdict.reason == "<one> is not good"


async def test_only_a_bounded_answer_is_passed_on_and_never_the_reasoning():
    agent, critic = Says("bad"), Says("<think>SECRET</think>" + "why " * 9000, "<think>SECRET")
    await Harness(agent, is_good, repair=repair.reflection(critic)).run("task")
    assert (200 < agent.prompts[1].count("why") < 310, "SECRET" in str(agent.prompts)) == (
        True,
        False,
    )
    assert "reflection" not in agent.prompts[2]


async def test_it_can_be_a_turn_of_a_conversation():
    agent, strategy = Says("bad"), repair.reflection(Says("WHY"), repair=repair.conversation())
    await Harness(agent, is_good, 2, repair=strategy).run("task")
    assert ["WHY" in each["content"] for each in agent.prompts[1].messages] == [False, False, True]


async def test_a_resumed_run_asks_the_same_and_pays_for_no_reflection_twice(tmp_path):
    agent, critic = Says("one", "two", ConnectionError(), "good"), Says("FIRST", "SECOND", "THIRD")
    harness = Harness(agent, is_good, repair=repair.reflection(critic))
    with pytest.raises(ConnectionError):
        await harness.run("task", checkpoint=tmp_path / "run.jsonl")
    await harness.run("task", checkpoint=tmp_path / "run.jsonl")
    assert (agent.prompts[3], len(critic.prompts)) == (agent.prompts[2], 2)


async def test_no_room_for_a_reflection_ends_the_run_with_its_best_attempt():
    strategy = repair.reflection(Says(ContextOverflow("Too long.")))
    result = await Harness(Says("bad"), is_good, repair=strategy).run("task")
    assert (result.output, result.stop_reason) == ("bad", "context_overflow")


async def test_a_helper_sees_the_problem_and_the_code_and_a_base_model_gets_a_comment():
    problem = load_benchmark("starter").problems[0]
    agent, critic = Says("\n    return (w"), Says("A bracket\nis open.")
    part = {"name": "reflection", "model": "critic"}
    settings = HarnessSettings(max_attempts=2, validators=["syntax"], repair=part)
    await build_harness(settings, toolbox_of(problem, None, agent, True, critic=critic)).run("ASK")
    (asked,) = critic.prompts
    assert (problem.prompt.strip() in asked, "return (w" in asked) == (True, True)
    assert "ASK" not in asked
    assert "\n# A bracket\n# is open.\n" in agent.prompts[1]
