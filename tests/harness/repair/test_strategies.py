import asyncio

import pytest

from evalmill import Harness, InputError, Issue, Verdict, ask, repair
from tests.support.agents import Says, is_good, paid


async def test_feedback_holds_only_the_latest_verdict():
    agent = Says("one", "two", "six")
    await Harness(agent, is_good, 4).run("the task")
    assert "<six> is not good" in agent.prompts[3]
    assert agent.prompts[3].startswith("the task")
    assert "two" not in agent.prompts[3]
    assert len(agent.prompts[1]) == len(agent.prompts[3])


async def test_the_last_attempt_hears_only_of_grave_issues():
    issues = [Issue("minor", "a comma"), Issue("major", "too long"), Issue("critical", "untrue")]
    agent = Says("text")
    await Harness(agent, lambda output: Verdict(False, issues=issues)).run("task")
    assert "- (critical) untrue\n- (major) too long\n- (minor) a comma" in agent.prompts[1]
    assert "too long" in agent.prompts[2]
    assert "a comma" not in agent.prompts[2]


async def test_long_feedback_is_cut_and_an_answers_braces_stay_text():
    agent, verdict = Says("{feedback}"), Verdict(False, reason="x" * 100_000 + "the cause")
    await Harness(agent, lambda _: verdict, 2, repair=repair.feedback("{answer}|{feedback}")).run(
        ""
    )
    assert agent.prompts[1].startswith("{feedback}|xxx")
    assert agent.prompts[1].endswith("the cause")
    assert len(agent.prompts[1]) < 5000


async def test_resample_asks_the_task_again_with_new_seeds():
    agent = Says("bad")
    await Harness(agent, is_good, repair=repair.resample()).run("task")
    assert (agent.prompts, len(set(agent.seeds))) == (["task"] * 3, 3)


async def test_route_goes_by_the_kind():
    agent = Says("timeout", "other", "good")
    await Harness(agent, is_good, repair=repair.route({"timeout": lambda _: "Faster!"})).run("task")
    assert agent.prompts[1] == "Faster!"
    assert "<other> is not good" in agent.prompts[2]


async def test_escalate_hands_over_for_good_after_the_named_kind():
    small, large = Says("wrong_answer", "runtime_error"), Says("wrong_answer", "good")
    strategy = repair.escalate(large, on=["runtime_error"])
    result = await Harness(small, is_good, 5, repair=strategy).run("task")
    assert (len(small.prompts), len(large.prompts), result.output) == (2, 2, "good")


async def test_best_of_asks_at_once_keeps_the_best_and_pays_for_all():
    barrier = asyncio.Barrier(2)

    def candidate(text):
        async def agent(prompt):
            await asyncio.wait_for(barrier.wait(), 60)
            return paid(text)

        return agent

    own = Says(paid("own:0.1"))
    strategy = repair.best_of(candidate("a:0.3"), candidate("b:0.6"), own=2)
    result = await Harness(own, is_good, 2, repair=strategy).run("task")
    assert (result.output, result.usage.tokens, len(set(own.seeds))) == ("b:0.6", 50, 3)


async def test_a_strategys_own_calls_are_counted():
    async def strategy(request):
        return (await ask(Says(paid("a hint", 5)), request.task)).text

    result = await Harness(Says(paid("bad")), is_good, 2, repair=strategy).run("task")
    assert [step.tokens for step in result.path if step.node == "Repair"] == [5]


@pytest.mark.parametrize(
    "make",
    [
        repair.best_of,
        lambda: repair.route({"timeout": repair.resample}),
        lambda: repair.escalate(str, after=0),
        lambda: repair.feedback("{feedbak}"),
    ],
)
def test_a_strategy_that_cannot_work_is_refused(make):
    with pytest.raises(InputError):
        make()
