import asyncio
import json

import pytest

from evalmill.model.faults import NotSent
from evalmill.model.listing import ServedModel
from evalmill.model.prompts import DEFAULT_SYSTEM, RESERVED_FIELDS
from evalmill.model.server import ModelServer
from evalmill.reply import Reply
from evalmill.settings import ModelSettings, Prices
from tests.support.scripted_model import Answer, CutOff, NullContent, Raw

SETTINGS = ModelSettings(name="scripted")


def chat_body(content, **more):
    return Raw(json.dumps({"choices": [{"message": {"content": content}}], **more}).encode())


async def test_every_sampling_value_is_sent(ask, model):
    await ask("ok", temperature=0.8, max_tokens=99)
    assert model.requests[0].body == {
        "model": "scripted",
        "messages": [
            {"role": "system", "content": DEFAULT_SYSTEM},
            {"role": "user", "content": "Say it."},
        ],
        "temperature": 0.8,
        "top_p": 0.95,
        "max_tokens": 99,
        "seed": 7,
        "stream": True,
        "stream_options": {"include_usage": True},
        "top_k": -1,
        "min_p": 0,
        "repetition_penalty": 1,
        "frequency_penalty": 0,
    }


async def test_an_empty_system_message_is_left_out(ask, model):
    await ask("ok", system="")
    assert model.requests[0].body["messages"] == [{"role": "user", "content": "Say it."}]


async def test_extra_body_adds_changes_and_removes_fields(ask, model):
    await ask("ok", extra_body={"top_k": 20, "min_p": False, "ignore_eos": False})
    body = model.requests[0].body
    assert (body["top_k"], body["ignore_eos"], "min_p" in body) == (20, False, False)


async def test_extra_body_cannot_change_what_we_control(ask, model):
    await ask("ok")
    await ask("ok", extra_body=dict.fromkeys(RESERVED_FIELDS, 3))
    assert model.requests[1].body == model.requests[0].body


async def test_a_reply_has_its_tokens_and_cost(ask):
    reply = await ask(Answer("ok", usage=(2000, 500)), prices=Prices(prompt=1, completion=4))
    assert reply == Reply("ok", 2000, 500, "stop", 0.004)


async def test_cost_is_unknown_without_prices(ask):
    assert (await ask("ok")).cost is None


@pytest.mark.parametrize(
    "usage", [None, [], {}, *({"completion_tokens": n} for n in (-1, "3", True, 1.5, 10**30))]
)
async def test_usage_that_is_missing_or_nonsense_is_unknown(ask, usage):
    reply = await ask(chat_body("ok", usage=usage), prices=Prices(prompt=1, completion=1))
    assert reply == Reply("ok")


async def test_a_cut_off_reply_is_an_attempt(ask):
    reply = await ask(CutOff("def f("))
    assert (reply.text, reply.truncated) == ("def f(", True)


@pytest.mark.parametrize("api", ["chat", "completions"])
async def test_null_content_is_an_empty_attempt(ask, api):
    assert (await ask(NullContent(), api=api)).text == ""


async def test_content_in_parts_is_joined_without_its_reasoning(ask):
    parts = [{"type": "thinking"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    assert (await ask(chat_body(parts))).text == "ab"


async def test_lone_surrogates_are_replaced_both_ways(ask, model):
    reply = await ask("a\ud83db \U0001f600", prompt="c\udc00")
    assert (reply.text, model.requests[0].prompt) == ("a\ufffdb \U0001f600", "c\ufffd")


async def test_bytes_that_are_not_utf8_are_replaced(ask):
    assert (await ask(Raw(b'{"choices":[{"message":{"content":"a\xff"}}]}'))).text == "a\ufffd"


async def test_chat_replies_are_not_cut_at_code_stops(ask, model):
    text = "import re\ndef f(): ...\nprint(f())"
    assert (await ask(text)).text == text
    assert "stop" not in model.requests[0].body


@pytest.mark.parametrize("api", ["chat", "completions"])
async def test_stops_past_the_servers_limit_apply_here(ask, model, api):
    reply = await ask(CutOff("keep F drop E more"), api=api, stop=tuple("ABCDEF"))
    assert model.requests[0].body["stop"] == list("ABCD")
    assert (reply.text, reply.truncated) == ("keep ", False)


async def test_a_completion_stops_where_its_function_ends(ask, model):
    reply = await ask("\n    return 1\n\nclass Next: ...", "def f():", api="completions")
    assert reply.text == "\n    return 1\n"
    assert model.requests[0].api == "completions"


@pytest.mark.parametrize("earlier", [0, 1], ids=["a new connection", "a kept connection"])
async def test_a_request_that_is_unwanted_by_the_time_it_would_leave_stays_here(model, earlier):
    wanted = asyncio.Event()
    wanted.set()
    model.script = lambda request: "ok"
    async with ModelServer(model.url, may_send=wanted.is_set) as server:
        for _ in range(earlier):
            await server.ask(SETTINGS, "go", 1)
        asking = asyncio.create_task(server.ask(SETTINGS, "go", 2))
        asyncio.get_running_loop().call_soon(wanted.clear)
        if earlier:
            wanted.clear()
        with pytest.raises(NotSent):
            await asking
        assert (await server.models()).models
        wanted.set()
        await server.ask(SETTINGS, "go", 3)
    assert [request.seed for request in model.requests] == [1] * earlier + [3]


async def test_models_are_listed_with_their_context(model):
    async with ModelServer(model.url) as server:
        assert (await server.models()).models == [ServedModel("scripted", 4096, "scripted")]


@pytest.mark.slow
async def test_hundreds_of_requests_are_in_flight_at_once(model):
    everyone = asyncio.Event()

    async def wait_for_everyone(request):
        if model.in_flight == 400:
            everyone.set()
        await everyone.wait()
        return str(request.seed)

    model.script = wait_for_everyone
    async with ModelServer(model.url, timeout=60) as server:
        replies = await asyncio.gather(*(server.ask(SETTINGS, "go", n) for n in range(400)))
    assert [reply.text for reply in replies] == [str(n) for n in range(400)]
