"""Streamed replies, and which endings are the model's own."""

import asyncio
import json
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.model import TransportFault, bodies
from evalmill.model.events import Events
from evalmill.model.listing import is_same_model
from evalmill.model.server import ModelServer
from evalmill.reply import Reasoning
from evalmill.settings import ModelSettings, Terms
from tests.support.scripted_model import Answer, Pieces, Raw, event

DONE = b"data: [DONE]\n\n"
SETTINGS = ModelSettings(name="scripted")


def said(content=None, finish_reason=None, **delta):
    choice = {"delta": {"content": content, **delta}, "finish_reason": finish_reason}
    return event({"choices": [choice]})


@given(st.lists(st.integers(0, 80), max_size=8), st.sampled_from([b"\n\n", b"\r\n\r\n", b"\n"]))
def test_events_do_not_depend_on_where_the_bytes_are_cut(cuts, gap):
    values = [json.dumps(each, ensure_ascii=False).encode() for each in ("é\u2028", {"a": "b: c"})]
    stream = gap.join([b": ping", b"event: x", b"data: " + values[0], b"data:" + values[1]])
    ends = sorted({0, *cuts, len(stream)})
    pieces = [piece for a, b in pairwise(ends) if (piece := stream[a:b])]
    events = Events()
    assert [data for piece in [*pieces, b""] for data in events.feed(piece)] == values


async def test_a_character_cut_between_two_events_is_whole(ask):
    reply = await ask(Pieces([said("\ud83d"), said("\ude00", "stop"), DONE]))
    assert reply.text == "\U0001f600"


async def test_the_limit_on_size_is_on_the_text_not_on_its_wrapping(ask, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_REPLY_BYTES", 500)
    assert len((await ask(Pieces([said("a")] * 500 + [said("", "stop")]))).text) == 500
    for endless in ([said(reasoning="a")] * 501, [b"data: " + b"a" * 600, asyncio.Future]):
        with pytest.raises(TransportFault, match="larger than"):
            await ask(Pieces(endless))


async def test_a_server_that_keeps_the_stream_open_after_its_end_is_not_waited_for(ask):
    assert (await ask(Pieces([said("a", "stop"), DONE, asyncio.Future]))).text == "a"


@pytest.mark.parametrize("ending", ["close", "abort"])
async def test_a_stream_that_ends_while_its_events_gather_is_whole(monkeypatch, ending):
    paused, ended = asyncio.Event(), asyncio.Event()

    async def pause(seconds):
        paused.set()
        await ended.wait()
        await asyncio.sleep(0.05)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + said("a"))
        await paused.wait()
        writer.write(said("b") * 50 + said("c", "stop") + DONE)
        getattr(writer.transport, ending)()
        ended.set()

    monkeypatch.setattr("evalmill.model.server._LEAST_PAUSE", 0)
    patched = SimpleNamespace(sleep=pause, timeout=asyncio.timeout)
    monkeypatch.setattr("evalmill.model.server.asyncio", patched)
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1"
        async with ModelServer(url, timeout=60) as server:
            assert (await server.ask(SETTINGS, "Say it.", 7)).text == f"a{'b' * 50}c"


async def test_a_stream_labelled_as_json_is_read(ask):
    assert (await ask(Raw(b"\n" + said("a", "stop") + DONE))).text == "a"


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([said("half")], "connection"),
        ([said("half"), DONE], "aborted"),
        ([event({"choices": [{"delta": {"content": "half"}}]}), DONE], "aborted"),
        ([DONE], "aborted"),
        ([said("half"), b'data: {"choi'], "bad_reply"),
        ([said("half"), event({"error": {"message": "No."}}), DONE], "server_error"),
        ([said("half"), b'error: {"code": 429}\n\n', DONE], "rate_limited"),
        ([said("half", "content_filter"), said("", "stop"), DONE], "withheld"),
    ],
)
async def test_a_stream_that_breaks_off_is_a_fault(ask, pieces, cause):
    with pytest.raises(TransportFault) as raised:
        await ask(Pieces(pieces))
    assert raised.value.cause == cause


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("api", ["chat", "completions"])
async def test_what_the_server_ended_is_a_fault(ask, model, streams, api):
    model.streams = streams
    for answer, cause in [
        (Answer(None, None, (0, 0)), "aborted"),
        (Answer("", None, False), "aborted"),
        (Answer("", None, (50, 20)), "aborted"),
        (Answer("", "stop", (0, 0)), "aborted"),
        (Answer("half", None, (50, 0)), "aborted"),
        (Answer("half", None, False), "aborted"),
        (Answer("half", "insufficient_system_resource"), "aborted"),
        (Answer("half", "network_error"), "aborted"),
        (Answer(None, "content_filter"), "withheld"),
        (Answer("half", "SAFETY"), "withheld"),
    ]:
        with pytest.raises(TransportFault) as raised:
            await ask(answer, api=api)
        assert raised.value.cause == cause, answer


@pytest.mark.parametrize(
    ("reason", "truncated"),
    [
        ("eos", False),
        ("end_turn", False),
        ("repetition", False),
        ("MAX_TOKENS", True),
        (None, False),
    ],
)
async def test_what_the_model_ended_is_an_attempt(ask, reason, truncated):
    assert (await ask(Answer("text", reason))).truncated == truncated


@pytest.mark.parametrize("streams", [True, False])
async def test_reasoning_in_its_own_field_is_kept_with_its_share_of_the_tokens(ask, model, streams):
    model.streams = streams
    reply = await ask(Answer("a" * 10, usage=(5, 40), reasoning="t" * 30))
    assert (reply.text, reply.reasoning) == ("a" * 10, Reasoning("t" * 30, 30, estimated=True))


async def test_the_stop_string_that_cut_a_reply_is_kept(ask):
    assert (await ask("a END b", stop=("END",))).stopped_by == "END"


async def test_a_reply_of_another_model_is_a_fault_and_an_alias_is_none(model):
    async with ModelServer(model.url) as server:

        async def by(writer, terms):
            model.script = Answer("ok", model=writer)
            return await server.ask(SETTINGS, "p", 0, terms)

        for writer in ("scripted-2026-01-31", "org/Scripted", "the-root"):
            assert (await by(writer, Terms(names=("the-root",)))).text == "ok"
        assert (await by("first", Terms())).text == "ok"
        for terms in (Terms(names=("the-root",)), Terms()):
            with pytest.raises(TransportFault, match='"second" answered') as raised:
                await by("second", terms)
            assert raised.value.cause == "other_model"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("claude-3-5-sonnet-latest", "claude-3-5-sonnet-20241022", True),
        ("m", "m:latest", True),
        ("org/m:free", "org/m", True),
        ("m", "/models/M.gguf", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("step-1000", "step-2000", False),
        ("one/final", "two/final", False),
        ("m:7b", "m:70b", False),
    ],
)
def test_names_of_one_model(one, other, same):
    assert is_same_model(one, other) == is_same_model(other, one) == same


@pytest.mark.parametrize(("name", "reused"), [("llama.cpp", False), ("uvicorn", True)])
async def test_a_connection_is_kept_only_once_the_server_is_known_to_keep_it(model, name, reused):
    model.script = Raw(said("a", "stop") + DONE, headers={"Server": name})
    async with ModelServer(model.url) as server:
        for _ in range(2):
            await server.ask(SETTINGS, "p", 0)
    closes = [request.headers.get("Connection") == "close" for request in model.requests]
    assert closes == [True, not reused]
