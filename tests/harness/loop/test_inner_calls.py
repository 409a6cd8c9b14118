import asyncio
import shutil
from pathlib import Path

import pytest

from evalmill import ContextOverflow, Harness, InputError, ModelAgent, ask
from evalmill.model.chat import as_text, extended
from evalmill.repair import Plan
from tests.support.agents import Says, is_good, nodes, paid
from tests.support.scripted_model import ScriptedModel

TURNS = [
    {"role": "user", "content": "task"},
    {"role": "assistant", "content": "bad"},
    {"role": "user", "content": "Again."},
]


def five_of(model):
    async def agent(prompt):
        replies = await asyncio.gather(*(ask(model, prompt, name=str(i)) for i in range(5)))
        return "".join(reply.text for reply in replies)

    return agent


async def test_calls_that_differ_only_in_their_name_have_seeds_of_their_own():
    first, again = Says("a"), Says("a")
    for model in (first, again):
        await Harness(five_of(model), str.isalpha).run("task")
    assert len(set(first.seeds)) == 5
    assert first.seeds == again.seeds


async def test_named_calls_in_a_checkpoint_of_the_first_release_replay(tmp_path):
    stored = Path(__file__).parents[2] / "release/format1/named-calls.jsonl"
    harness = Harness(five_of(model := Says("z")), str.isalpha)
    result = await harness.run("Name a letter.", checkpoint=shutil.copy(stored, tmp_path))
    assert (result.output, result.usage.tokens, model.prompts) == ("abcde", 20, [])


async def test_an_agent_that_passes_the_task_on_gets_the_attempts_own_seed():
    direct, wrapped = Says("good"), Says("good")
    await Harness(direct, is_good).run("task")
    await Harness(lambda prompt: ask(wrapped, prompt), is_good).run("task")
    assert direct.seeds == wrapped.seeds


async def test_a_strategys_calls_count_for_the_attempt_that_they_lead_to():
    async def reflect(request):
        return (await ask(Says(paid("think", 100)), "Why?")).text

    result = await Harness(Says(paid("bad"), paid("good")), is_good, repair=reflect).run("task")
    assert [attempt.usage.tokens for attempt in result.attempts] == [10, 110]


async def test_a_strategys_call_that_overflows_ends_the_run_with_its_best_attempt():
    async def reflect(request):
        await ask(Says(paid("think", 100)), "Why?")
        return (await ask(Says(ContextOverflow("no room")), "And?")).text

    result = await Harness(Says(paid("bad")), is_good, repair=reflect).run("task")
    assert nodes(result) == "Generate Validate Decide Repair Decide Fallback"
    assert (result.stop_reason, result.attempts[0].usage.tokens) == ("context_overflow", 110)


async def test_messages_and_a_temperature_reach_the_server():
    with ScriptedModel("bad") as server:
        model = ModelAgent("scripted", server.url, system="Be brief.", temperature=0.3)
        await Harness(model, is_good, 2, repair=lambda _: Plan(TURNS, temperature=1)).run("task")
        await Harness(model, is_good, 2, repair=lambda _: TURNS).run("task")
        await ask(model, [{"role": "system", "content": "Be kind."}, *TURNS], temperature=0)
    sent = [(each.body["messages"], each.body["temperature"]) for each in server.requests]
    brief, kind = ({"role": "system", "content": text} for text in ("Be brief.", "Be kind."))
    assert sent[:2] == [([brief, TURNS[0]], 0.3), ([brief, *TURNS], 1)]
    assert sent[3:] == [([brief, *TURNS], 0.3), ([kind, *TURNS], 0)]


async def test_any_other_agent_gets_the_transcript():
    reply = await ask(str, TURNS)
    assert reply.text == "User:\ntask\n\nAssistant:\nbad\n\nUser:\nAgain."
    assert extended(as_text(TURNS), " Now.").messages[-1]["content"] == "Again. Now."


@pytest.mark.parametrize("prompt", [[], None, ["Hi"], [{"role": "tool", "content": ""}], TURNS[0]])
async def test_what_is_no_prompt_is_refused(prompt):
    with pytest.raises(InputError, match="A prompt is a str, or a list of messages"):
        await ask(str, prompt)


@pytest.mark.parametrize("temperature", [-1, float("nan"), "1"])
def test_what_is_no_temperature_is_refused(temperature):
    with pytest.raises(InputError, match="A temperature is a number"):
        Plan("task", temperature=temperature)
