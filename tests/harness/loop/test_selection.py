import asyncio
import random

import pytest

from evalmill import Budget, ContextOverflow, Harness, InputError, Reply, Verdict, ask
from evalmill.loop.journal import MemoryJournal
from evalmill.repair import best_of, conversation, resample
from tests.support.agents import Says, is_good, nodes, paid


def longest(replies):
    return [len(reply) for reply in replies]


async def by_seed(prompt, context):
    return paid(str(context.seed))


async def test_the_selector_chooses_and_every_candidate_is_kept():
    agent = Says(paid("a"), paid("ccc"), paid("bb"), paid("ddd"))
    result = await Harness(agent, is_good, 1, candidates=4, select=longest).run("task")
    assert (result.output, result.chosen, result.usage.tokens) == ("ccc", 2, 40)
    assert [(a.number, a.candidate, a.standing) for a in result.attempts] == [
        (1, 1, 1),
        (2, 2, 3),
        (3, 3, 2),
        (4, 4, 3),
    ]
    assert len(set(agent.seeds)) == 4
    assert nodes(result).endswith("Fallback Select")


@pytest.mark.parametrize(
    ("replies", "output", "degraded"),
    [(["x:1", "good", "good"], "good", False), (["x:0.2", "y:0.7", "z:0.7"], "y:0.7", True)],
)
async def test_without_a_selector_the_earliest_best_verdict_wins(replies, output, degraded):
    result = await Harness(Says(*replies), is_good, 1, candidates=3).run("task")
    assert (result.output, result.chosen, result.degraded) == (output, 2, degraded)


async def test_the_first_candidate_is_the_plain_run_and_more_candidates_only_add():
    def outputs(result):
        return [attempt.output for attempt in result.attempts]

    one, two, three = [
        outputs(await Harness(by_seed, is_good, 2, candidates=count).run("task", seed=7))
        for count in (1, 2, 3)
    ]
    assert (one, two) == (three[:2], three[:4])
    assert len(set(three)) == 6


async def test_each_candidate_is_repaired_by_itself_and_its_best_attempt_competes():
    async def agent(prompt, context):
        return f"fixed{len(prompt)}:0.9" if context.attempt == 2 else f"{context.seed}:0.1"

    seen = []

    def select(replies):
        seen.extend(replies)
        return [0, 1]

    result = await Harness(agent, is_good, 3, candidates=2, select=select).run("task")
    first, second = result.attempts[:3], result.attempts[3:]
    assert seen == [first[1].output, second[1].output]
    assert second[0].output in second[1].prompt and first[0].output not in second[1].prompt
    assert (result.chosen, [a.standing for a in second]) == (5, [None, 1, None])


async def test_candidates_share_the_budget_equally():
    harness = Harness(by_seed, is_good, 9, candidates=3, budget=Budget(tokens=60))
    result = await harness.run("task")
    assert [attempt.candidate for attempt in result.attempts] == [1, 1, 2, 2, 3, 3]
    assert result.stop_reason == "tokens"


async def test_a_run_that_resumes_asks_nothing_twice(tmp_path):
    agent, judge = Says(paid("a"), paid("bb"), ConnectionError(), paid("c")), Says(paid("1"))

    async def select(replies):
        await ask(judge, " ".join(replies), name="judge")
        return longest(replies)

    harness = Harness(agent, is_good, 1, candidates=3, select=select)
    with pytest.raises(ConnectionError) as raised:
        await harness.run("task", checkpoint=tmp_path / "run.jsonl")
    assert len(raised.value.attempts) == 2
    first, again = [await harness.run("task", checkpoint=tmp_path / "run.jsonl") for _ in "12"]
    assert first == again
    assert (first.output, len(agent.prompts), len(judge.prompts)) == ("bb", 4, 1)


@pytest.mark.parametrize("scores", [1, None, "12", [1], [1, float("nan")], [1, None], {0: 1, 1: 2}])
async def test_a_selector_must_score_each_candidate(scores):
    with pytest.raises(TypeError, match="a finite number for each of the 2 candidates"):
        await Harness(by_seed, is_good, 1, candidates=2, select=lambda _: scores).run("task")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": 0}, "candidates must be a whole number"),
        ({"candidates": 2, "select": "agreement"}, "select takes a function"),
        ({"select": longest}, "select needs candidates"),
        ({"candidates": 2, "review": "always"}, "cannot wait for review"),
    ],
)
def test_a_selection_that_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Harness(by_seed, is_good, **options)


@pytest.mark.parametrize("seed", range(60))
async def test_the_attempts_add_up_to_what_the_model_billed(seed):
    """Wherever the calls are made, and also when one finds no room."""
    chance, billed, requests = random.Random(seed), [], []

    async def model(prompt, context):
        requests.append((prompt, context.seed))
        luck = random.Random(f"{prompt}{context.seed}")
        if prompt.startswith(("again", "reflect")) and luck.random() < 0.15:
            raise ContextOverflow("no room")
        await asyncio.sleep(0)
        billed.append(tokens := luck.randrange(1, 1000))
        return Reply("good" if luck.random() < 0.2 else "bad", tokens, 0)

    def calls(prompt):
        count, named = chance.randrange(3), chance.random() < 0.5
        return lambda: asyncio.gather(
            *(ask(model, prompt, name=str(n) if named else "") for n in range(count))
        )

    planning, judging, choosing = (calls("task") for _ in range(3))

    async def agent(prompt):
        await planning()
        return await ask(model, prompt)

    async def validator(output):
        await judging()
        return Verdict(output == "good")

    async def strategy(request):
        if reflects:
            await ask(model, "reflect")
        return "again"

    async def select(replies):
        await choosing()
        return longest(replies)

    reflects, candidates = chance.random() < 0.7, chance.randint(1, 4)
    harness = Harness(
        chance.choice([model, agent]),
        validator,
        chance.randint(1, 4),
        repair=chance.choice([strategy, resample(), best_of(own=2, repair=strategy)]),
        candidates=candidates,
        select=select if candidates > 1 else None,
    )
    result = await harness.run("task", seed=seed, journal=(journal := MemoryJournal()))
    assert sum(a.usage.tokens for a in result.attempts) == result.usage.tokens == sum(billed)
    assert len(set(requests)) == len(requests), "a copy was paid for"
    assert sum(e.reply.usage.tokens for e in journal.entries.values() if e.reply) == sum(billed)


async def test_a_selector_with_no_room_leaves_the_first_answer_and_what_it_paid():
    async def select(replies):
        await ask(Says(paid("so far")), "short")
        await ask(Says(ContextOverflow("too long")), "long")

    agent = Says(paid("a"), paid("good"))
    result = await Harness(agent, is_good, 1, candidates=2, select=select).run("task")
    assert (result.output, result.stop_reason) == ("a", "selector_overflow")
    assert result.usage.tokens == 30


async def test_a_conversation_goes_on_from_a_task_that_is_a_chat():
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
    await ask(Harness(agent := Says("bad", "good"), is_good, repair=conversation()), turns)
    assert agent.prompts[1].messages[:3] == (*turns, {"role": "assistant", "content": "bad"})
