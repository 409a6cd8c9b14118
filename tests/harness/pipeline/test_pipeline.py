from __future__ import annotations

import asyncio
from dataclasses import dataclass, field

import pytest

from evalmill import (
    Budget,
    BudgetReached,
    Harness,
    InputError,
    Reply,
    ReviewNeeded,
    pending_reviews,
)
from evalmill.pipeline import Accumulate, Parallel, Pipeline, Stage, StageFailed
from evalmill.validators import judge
from tests.support.agents import Says, is_good, paid


@dataclass(frozen=True)
class State:
    topic: str = "t"
    items: list[str] = field(default_factory=list)
    notes: Accumulate[str] = field(default_factory=list)
    text: str = ""


async def echo(prompt):
    return paid(f"<{prompt}>")


def stage(name, agent=echo, prompt="{topic}", writes="notes", **options):
    return Stage(name, agent, prompt=prompt, writes=writes, **options)


def fan_out(agent, **options):
    return stage("each", agent, "{item}", each="items", **options)


async def test_fields_accumulate_or_are_overwritten_as_declared():
    start = State(items=["old"], notes=["kept"])
    result = await Pipeline(
        State,
        stage("a", Says("x y"), writes="items", parse=str.split),
        stage("b", prompt="{item} of {topic}", each="items"),
        stage("c", prompt=lambda notes: "+".join(notes), writes="text"),
        stage("d", prompt="{text}", writes="text"),
    ).run(start)
    notes = ["kept", "<x of t>", "<y of t>"]
    assert result.state == State("t", ["x", "y"], notes, f"<<{'+'.join(notes)}>>")
    assert start == State(items=["old"], notes=["kept"])


async def test_a_stage_gets_only_what_it_names_and_cannot_change_it():
    async def agent(prompt, context):
        return f"{prompt} {context.task}"

    pipeline = Pipeline(State, stage("a", agent, lambda items: items.pop(), "text"))
    state = (await pipeline.run(State("secret", ["x"]))).state
    assert (state.text, state.items) == ("x x", ["x"])


async def test_branches_start_from_one_state_and_land_in_their_order():
    second_done = asyncio.Event()

    async def slow(prompt):
        await asyncio.wait_for(second_done.wait(), 60)
        return "slow"

    async def quick(prompt):
        second_done.set()
        return f"after {prompt}"

    result = await Pipeline(
        State,
        Parallel(
            [stage("a", slow), stage("b", prompt="{notes}")],
            [stage("c", Says("c")), stage("d", quick, "{notes}")],
        ),
        stage("e", prompt=lambda notes: str(len(notes)), writes="text"),
    ).run(State())
    assert result.state.notes == ["slow", "<slow>", "c", "after c"]
    assert result.state.text == "<4>"
    assert [step.stage for step in result.path if step.node == "Generate"] == list("abcde")


@pytest.mark.parametrize("fans_out", [False, True])
async def test_the_concurrency_limit_is_reached_and_kept(fans_out):
    barrier, busy, peak = asyncio.Barrier(3), set(), []

    async def agent(prompt, context):
        busy.add(context.seed)
        await asyncio.wait_for(barrier.wait(), 60)
        peak.append(len(busy))
        busy.remove(context.seed)
        return "done"

    branches = Parallel(*(stage(f"s{n}", agent) for n in range(9)), limit=3)
    flow = fan_out(agent, limit=3) if fans_out else branches
    result = await Pipeline(State, flow).run(State(items=["same"] * 9))
    assert (max(peak), len(result.state.notes)) == (3, 9)


async def test_seconds_tokens_and_cost_are_told_by_stage():
    critic = judge(Says(paid('{"issues": []}', 5, 0.5)), "Good.")
    pipeline = Pipeline(State, fan_out(echo), stage("last", Harness(Says(paid("x", 1, 2)), critic)))
    result = await pipeline.run(State(items=["a", "b"]))
    spent = {name: (each.usage.tokens, each.usage.cost) for name, each in result.stages.items()}
    assert spent == {"each": (20, 0.02), "last": (6, 2.5)}
    assert result.usage.tokens == sum(step.tokens for step in result.path) == 26
    assert 0 < result.stages["last"].seconds < result.seconds
    assert {step.stage for step in result.path} == {"each[0]", "each[1]", "last"}


@pytest.mark.parametrize(
    ("failing", "cause"),
    [
        (stage("x", Says(" \n")), "answer is empty"),
        (stage("x", Harness(Says(""), is_good), allow_degraded=True), "answer is empty"),
        (stage("x", Says(Reply("half", finish_reason="length"))), "cut off"),
        (stage("x", Says(OSError("down"))), "OSError: down"),
        (stage("x", Harness(Says("bad"), is_good)), "<bad> is not good"),
        (stage("x", parse=int), "ValueError"),
        (stage("x", parse=lambda text: []), "empty once parsed"),
        (stage("x", prompt="Edit: {text}"), "`text`, which is empty"),
        (stage("x", prompt=lambda text: text), "its prompt is ''"),
        (stage("x", prompt="{item}", each="items"), "`items`, which is empty"),
        (stage("x", prompt="{item}", each="topic"), "a str, not a list"),
    ],
)
async def test_an_empty_or_failed_stage_stops_it_with_the_cause(failing, cause):
    with pytest.raises(StageFailed, match=cause) as raised:
        await Pipeline(State, stage("first"), failing, stage("never", pytest.fail)).run(State())
    assert (raised.value.stage, raised.value.state.notes) == ("x", ["<t>"])


async def test_a_degraded_stage_goes_on_only_if_allowed_and_says_so():
    flow = stage("x", Harness(Says("bad"), is_good), allow_degraded=True)
    result = await Pipeline(State, flow).run(State())
    assert (result.state.notes, result.degraded) == (["bad"], True)


async def test_after_a_failure_nothing_starts_and_finished_work_is_kept(tmp_path, monkeypatch):
    agent = Says(OSError(), "b", "a", "c")
    pipeline, start = Pipeline(State, fan_out(agent, limit=2)), State(items=["a", "b", "c"])
    b_started, a_failed, fail = asyncio.Event(), asyncio.Event(), StageFailed.__init__

    def noticed(*arguments):
        fail(*arguments)
        a_failed.set()

    async def late(prompt, context):
        if prompt == "b":
            b_started.set()
        await asyncio.wait_for((b_started if prompt == "a" else a_failed).wait(), 60)
        return await agent(prompt, context)

    monkeypatch.setattr(StageFailed, "__init__", noticed)
    with pytest.raises(StageFailed, match=r"each\[0\]"):
        await Pipeline(State, fan_out(late, limit=2)).run(start, checkpoint=tmp_path / "run")
    assert agent.prompts == ["a", "b"]
    await pipeline.run(start, checkpoint=tmp_path / "run")
    assert sorted(agent.prompts) == ["a", "a", "b", "c"]


@pytest.mark.parametrize(
    ("budget", "limit"),
    [
        (Budget(attempts=3), "attempts"),
        (Budget(tokens=25), "tokens"),
        (Budget(dollars=0.03), "dollars"),
    ],
)
async def test_one_budget_pauses_all_stages_and_a_higher_one_resumes(tmp_path, budget, limit):
    agent = Says(paid("bad"), paid("good"))
    flow = stage("first", Harness(agent, is_good)), fan_out(agent, limit=1)
    start, file = State(items=["a", "b", "c"]), tmp_path / "run"
    for _ in range(2):
        with pytest.raises(BudgetReached, match=limit) as raised:
            await Pipeline(State, *flow, budget=budget).run(start, checkpoint=file)
        assert (raised.value.spent.usage.tokens, len(agent.prompts)) == (30, 3)
    result = await Pipeline(State, *flow, budget=Budget(dollars=1)).run(start, checkpoint=file)
    assert (result.usage.tokens, len(agent.prompts)) == (50, 5)


async def test_it_overshoots_by_no_more_than_the_calls_in_flight():
    agent = Says(paid("x"))
    pipeline = Pipeline(State, fan_out(agent, limit=4), budget=Budget(tokens=50))
    with pytest.raises(BudgetReached):
        await pipeline.run(State(items=["a"] * 40))
    assert 5 <= len(agent.prompts) <= 5 + 3


async def test_seconds_and_unknown_usage_pause_it_too(clock):
    async def slow(prompt):
        await clock.spend(3)
        return "x"

    for budget, limit in (Budget(seconds=2), "seconds"), (Budget(tokens=9), "unknown_usage"):
        pipeline = Pipeline(State, stage("a", slow), stage("b", pytest.fail), budget=budget)
        with pytest.raises(BudgetReached) as raised:
            await pipeline.run(State())
        assert raised.value.limit == limit


def slow_to_repair(clock):
    async def agent(prompt, context):
        await clock.spend(1.5 * (context.attempt > 1))
        return paid("bad")

    harness = Harness(agent, is_good, max_attempts=2, budget=Budget(seconds=1))
    return stage("a", harness, allow_degraded=True), stage("b")


async def test_a_repair_that_outlasts_its_run_is_still_paid_for(clock):
    with pytest.raises(BudgetReached) as raised:
        await Pipeline(State, *slow_to_repair(clock), budget=Budget(tokens=20)).run(State())
    assert (raised.value.limit, raised.value.spent.usage.tokens) == ("tokens", 20)


async def test_a_repair_that_was_cut_off_did_not_cost_nothing(clock):
    pipeline = Pipeline(State, *slow_to_repair(clock), budget=Budget(attempts=2))
    with pytest.raises(BudgetReached) as raised:
        await pipeline.run(State())
    assert raised.value.spent.usage.tokens is None


async def test_all_branches_wait_for_review_together_and_a_rejection_stops_it(tmp_path):
    flow = fan_out(Harness(echo, bool, review="always"), limit=1)
    pipeline, start, file = Pipeline(State, flow), State(items=["a", "b"]), tmp_path / "run"
    with pytest.raises(InputError, match="checkpoint="):
        await Pipeline(State, stage("first", pytest.fail), flow).run(start)
    with pytest.raises(ReviewNeeded):
        await pipeline.run(start, checkpoint=file)
    first, second = pending_reviews(file)
    assert (first.stage, second.stage) == ("each[0]", "each[1]")
    first.edit("mine")
    second.reject("Untrue.")
    with pytest.raises(StageFailed, match=r"rejected its answer\. Untrue"):
        await pipeline.run(start, checkpoint=file)


async def test_only_stages_whose_prompt_changed_run_again(tmp_path):
    agent, file = Says("x"), tmp_path / "run"
    for prompt in ("Old {topic}", "New {topic}"):
        pipeline = Pipeline(State, stage("a", agent), stage("b", agent, prompt))
        await pipeline.run(State(), checkpoint=file)
    assert agent.prompts == ["t", "Old t", "New t"]
    with pytest.raises(InputError, match="another task"):
        await pipeline.run(State("other"), checkpoint=file)


async def test_a_pipeline_is_an_agent_whose_calls_are_counted():
    pipeline = Pipeline(State, stage("a"), stage("b", prompt="{notes}", writes="text"))
    agent = pipeline.as_agent(takes="topic", gives="text")
    result = await Harness(agent, bool).run("hi")
    assert (result.output, result.usage.tokens) == ("<<hi>>", 20)
    assert (await agent("hi")).usage.tokens == 20


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Pipeline(dict, stage("a")), "dataclass"),
        (lambda: Pipeline(State), "one or more"),
        (lambda: Pipeline(State, echo), "Stage"),
        (lambda: Pipeline(State, stage("a"), [stage("a")]), "Two stages"),
        (lambda: Pipeline(State, stage("a", writes="note")), "Did you mean 'notes'"),
        (lambda: Pipeline(State, stage("a", prompt="{topik}")), "Did you mean 'topic'"),
        (lambda: Pipeline(State, stage("a", prompt=lambda state: "")), "reads 'state'"),
        (lambda: Pipeline(State, stage("a", each="items")), "must use `item`"),
        (lambda: Pipeline(State, stage("a"), budget=5), "Budget"),
        (lambda: Parallel(stage("a"), limit=0), "1 or more"),
        (
            lambda: Pipeline(
                State, Parallel(stage("a", writes="text"), [stage("b", writes="text")])
            ),
            "both overwrite 'text'",
        ),
    ],
)
def test_wrong_wiring_is_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        make()
