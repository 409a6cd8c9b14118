"""Repair as further turns of one chat, and at another temperature."""

from dataclasses import replace

import pytest

from evalmill import Harness, InputError, Verdict, repair
from tests.support.agents import Says, is_good


def contents(prompt):
    return [message["content"] for message in prompt.messages]


async def test_each_prompt_is_the_last_with_one_more_answer_and_its_feedback():
    agent = Says("<think>hm</think>one", " ", "six")
    await Harness(agent, is_good, 4, repair=repair.conversation("No: {kind}")).run("task")
    assert [each["role"] for each in agent.prompts[2].messages] == [
        *("user", "assistant", "user", "assistant", "user")
    ]
    assert contents(agent.prompts[3])[1::2] == ["one", "(No answer.)", "six"]
    assert contents(agent.prompts[3])[-1] == "No: six"
    assert agent.prompts[3].messages[:5] == agent.prompts[2].messages


async def test_turns_keeps_the_task_and_the_latest_answers():
    agent = Says("one", "two", "six")
    await Harness(agent, is_good, 4, repair=repair.conversation("{kind}!", turns=2)).run("task")
    assert contents(agent.prompts[3]) == ["task", "two", "two!", "six", "six!"]


async def test_the_latest_turn_has_the_verdict_that_an_outer_strategy_gave():
    def outer(request):
        attempt = replace(request.attempt, verdict=Verdict(False, reason="More."))
        return repair.plan_of(repair.conversation("{feedback}"), replace(request, attempt=attempt))

    agent = Says("one", "two")
    await Harness(agent, is_good, repair=outer).run("task")
    assert contents(agent.prompts[2]) == ["task", "one", "<one> is not good", "two", "More."]


async def test_candidates_do_not_hear_each_other():
    def agent(prompt, context):
        return f"{prompt.messages[1]['content'] if context.attempt > 1 else context.seed}"

    result = await Harness(agent, is_good, repair=repair.conversation(), candidates=3).run("task")
    assert len({(each.candidate, each.output) for each in result.attempts}) == 3
    assert len({each.output for each in result.attempts}) == 3


@pytest.mark.parametrize("strategy", [repair.feedback, repair.resample, repair.conversation])
async def test_a_temperature_is_for_the_repairs_alone(strategy):
    harness = Harness(
        lambda _, context: str(context.temperature), is_good, 2, repair=strategy(temperature=0)
    )
    assert [each.output for each in (await harness.run("task")).attempts] == ["None", "0.0"]
    with pytest.raises(InputError, match="0 or more"):
        strategy(temperature=-1)


def test_a_conversation_needs_a_turn():
    with pytest.raises(InputError, match="1 or more"):
        repair.conversation(turns=0)
