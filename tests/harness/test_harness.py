import asyncio
import functools
import subprocess
import sys
import threading

import pytest

from evalmill import (
    Budget,
    ContextOverflow,
    Harness,
    InputError,
    Reasoning,
    Reply,
    Usage,
    Verdict,
    ask,
    ask_sync,
)
from evalmill.loop import transient
from evalmill.loop.journal import FIRST_GENERATION, Entry, MemoryJournal
from tests.support.agents import Says, is_good, nodes, paid


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(transient, "backoff_seconds", lambda *_, **__: 0.0)


def test_plain_functions_are_enough():
    result = Harness(str.upper, lambda text: Verdict(text == "HI")).run_sync("hi")
    assert (result.output, result.degraded, result.stop_reason) == ("HI", False, "passed")
    assert nodes(result) == "Generate Validate Decide"


async def test_a_failure_is_repaired_and_the_path_has_its_tokens():
    result = await Harness(Says(paid("bad", 7), paid("good", 9)), is_good).run("task")
    assert nodes(result) == "Generate Validate Decide Repair Generate Validate Decide"
    assert [step.tokens for step in result.path] == [7, 0, 0, 0, 9, 0, 0]
    assert (result.output, result.chosen, result.usage.tokens) == ("good", 2, 16)


async def test_fallback_takes_the_earliest_of_the_best():
    result = await Harness(Says("a:0.2", "b:0.7", "c:0.7", "d:0.1"), is_good, 4).run("task")
    assert (result.output, result.degraded, result.stop_reason) == ("b:0.7", True, "attempts")
    assert result.path[-1].node == "Fallback"


async def test_usage_that_is_not_reported_is_unknown():
    result = await Harness(Says(paid("bad"), "good"), is_good).run("task")
    assert result.usage == Usage(None, None, None)


async def test_each_attempt_has_a_seed_that_a_rerun_repeats():
    agents = Says("bad"), Says("bad"), Says("bad")
    for agent, seed in zip(agents, (1, 1, 2), strict=True):
        await Harness(agent, is_good).run("task", seed=seed)
    assert agents[0].seeds == agents[1].seeds
    assert len({*agents[0].seeds, *agents[2].seeds}) == 6


def test_the_context_goes_only_to_those_who_ask_for_it():
    def agent(prompt, suffix="!", *, context=None):
        return f"{context.task}{context.attempt}{suffix}"

    def validator(wanted, output, context):
        return output == wanted and context.attempt == 2

    assert Harness(agent, functools.partial(validator, "t2!")).run_sync("t").output == "t2!"


async def test_sync_agents_of_many_runs_work_at_once():
    barrier = threading.Barrier(40, timeout=60)
    harness = Harness(lambda prompt: str(barrier.wait()), lambda output: True)
    results = await asyncio.gather(*(harness.run("task") for _ in range(40)))
    assert len({result.output for result in results}) == 40


async def test_run_sync_works_inside_a_running_loop():
    assert Harness(Says("good"), is_good).run_sync("task").output == "good"


async def test_a_cut_off_reply_is_truncated_only_if_it_fails():
    agent = Says(Reply("bad", finish_reason="length"), Reply("good", finish_reason="length"))
    result = await Harness(agent, is_good).run("task")
    assert [each.verdict.kind for each in result.attempts] == ["truncated", "passed"]


async def test_an_overflowing_repair_degrades_and_a_first_prompt_raises():
    result = await Harness(Says("bad", ContextOverflow()), is_good).run("task")
    assert (result.output, result.degraded, result.stop_reason) == ("bad", True, "context_overflow")
    with pytest.raises(ContextOverflow):
        await Harness(Says(ContextOverflow()), is_good).run("task")


async def test_an_error_is_raised_with_the_attempts_and_is_never_a_verdict():
    with pytest.raises(KeyError) as raised:
        await Harness(Says("bad", KeyError("boom")), is_good).run("task")
    assert [attempt.output for attempt in raised.value.attempts] == ["bad"]
    with pytest.raises(ZeroDivisionError):
        await Harness(Says("bad"), lambda output: 1 / 0).run("task")


async def test_transient_errors_are_retried_apart_from_attempts(no_backoff):
    agent = Says(OSError(), OSError(), "good")
    (attempt,) = (await Harness(agent, is_good, transient=OSError).run("task")).attempts
    assert attempt.reply.transport_retries == 2


async def test_nested_retries_do_not_multiply(no_backoff):
    member = Says(OSError())

    async def team(prompt):
        return await ask(member, prompt)

    with pytest.raises(OSError):
        await Harness(team, is_good, transient=OSError, transient_retries=2).run("task")
    assert len(member.prompts) == 3


@pytest.mark.parametrize(
    ("agent", "validator"), [(lambda p: None, is_good), (str.upper, lambda output: "yes")]
)
async def test_a_wrong_return_type_is_named(agent, validator):
    with pytest.raises(TypeError, match="must return"):
        await Harness(agent, validator).run("task")


@pytest.mark.parametrize(
    "options",
    [
        {"max_attempts": 0},
        {"max_attempts": 2.5},
        {"review": "yes"},
        {"transient": "OSError"},
        {"repair": "feedback"},
        {"budget": {"tokens": 5}},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Harness(str.upper, is_good, **options)


async def test_cancelling_a_run_cancels_its_agent_and_lets_it_clean_up():
    started, cleaned = asyncio.Event(), []

    async def agent(prompt):
        try:
            started.set()
            await asyncio.Future()
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    before = asyncio.all_tasks()
    task = asyncio.create_task(Harness(agent, is_good).run("task"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert cleaned == [True]
    assert asyncio.all_tasks() == before


async def test_the_seconds_limit_cuts_off_a_repair_that_hangs(clock):
    async def agent(prompt, context):
        if context.attempt > 1:
            await clock.spend(1)
            await asyncio.Future()
        return paid("bad")

    result = await Harness(agent, is_good, budget=Budget(seconds=1)).run("task")
    assert (result.output, result.stop_reason) == ("bad", "seconds")
    assert nodes(result) == "Generate Validate Decide Repair Generate Decide Fallback"


@pytest.mark.parametrize(("waited", "own"), [(0, 100), (60, 40), (3600, 0)])
async def test_time_spent_waiting_is_not_the_runs_own(clock, waited, own):
    async def agent(prompt):
        await clock.spend(100)
        return Reply("good", waited=waited)

    assert (await Harness(agent, is_good).run("task")).path[0].seconds == own


async def test_a_lone_first_generation_is_replayed_and_only_live_steps_are_reported():
    journal, agent, heard = MemoryJournal(), Says("good"), []
    await journal.record(Entry(FIRST_GENERATION, 1.5, paid("shared")))
    result = await Harness(agent, is_good).run("task", journal=journal, on_step=heard.append)
    assert [attempt.output for attempt in result.attempts] == ["shared", "good"]
    assert (len(agent.prompts), result.path[0].seconds) == (1, 1.5)
    assert [step.node for step in heard] == nodes(result).split()[1:]
    for entry in journal.entries.values():
        assert Entry.from_json(entry.to_json()) == entry


@pytest.mark.parametrize("sync", [False, True])
async def test_a_teams_calls_are_counted_once(sync):
    member, journal = Says(paid("plan", 3), paid("good", 4)), MemoryJournal()

    async def team(prompt):
        return await ask(member, (await ask(member, prompt)).text)

    def sync_team(prompt):
        return ask_sync(member, ask_sync(member, prompt).text)

    result = await Harness(sync_team if sync else team, is_good).run("task", journal=journal)
    assert result.usage.tokens == 7
    assert sum(each.reply.usage.tokens for each in journal.entries.values() if each.reply) == 7


async def test_a_harness_is_an_agent():
    inner = Harness(Says(paid("bad"), paid("good")), is_good)
    result = await Harness(inner, is_good).run("task")
    assert (len(result.attempts), result.usage.tokens) == (1, 20)
    assert (await Harness(Says("bad"), is_good)("task")).finish_reason == "degraded"


@pytest.mark.slow
def test_the_library_loads_no_part_of_the_cluster():
    program = (
        "import sys; from evalmill import *; import evalmill.pipeline, evalmill.validators; "
        "print({'celery', 'redis', 'evalplus', 'docker', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_an_agent_that_passes_on_a_reply_passes_on_its_reasoning():
    inner = Harness(lambda prompt: Reply("7", reasoning=Reasoning("Hm.", 1)), str.isdigit)
    [attempt] = Harness(inner, str.isdigit).run_sync("t").attempts
    assert attempt.reply.reasoning == Reasoning("Hm.", 1)
