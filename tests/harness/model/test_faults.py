import gzip
import json
import pickle
import time
from email.utils import formatdate

import pytest

from evalmill.errors import ContextOverflow
from evalmill.model import RequestRefused, TransportFault
from evalmill.model.bodies import MAX_REPLY_BYTES
from evalmill.model.faults import backoff_seconds
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings
from tests.support.scripted_model import (
    Abort,
    BrokenJson,
    Drop,
    Hang,
    Overflow,
    Raw,
    Redirect,
    Status,
)


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        (Status(429), "rate_limited"),
        (Status(500), "server_error"),
        (Status(503, message="max_model_len is still being worked out"), "server_error"),
        (Raw(b"<h1>Bad gateway</h1>", 502), "server_error"),
        (Raw(b'{"error": {"message": "The engine died."}}'), "server_error"),
        (Status(408), "timeout"),
        (Drop(), "connection"),
        (Drop(midway=True), "connection"),
        (Abort(), "aborted"),
        (Abort("error"), "aborted"),
        (BrokenJson(), "bad_reply"),
        (Raw(b""), "bad_reply"),
        (Raw(b"[]"), "bad_reply"),
        (Raw(b"[" * 100_000), "bad_reply"),
        (Raw(b'{"choices": []}'), "bad_reply"),
        (Raw(b'{"choices": [{}]}'), "bad_reply"),
        (Raw(b'{"choices": [{"message": {"content": 3}}]}'), "bad_reply"),
    ],
    ids=lambda value: repr(value)[:50],
)
async def test_a_passing_fault_is_raised_after_one_request(ask, model, outcome, cause):
    with pytest.raises(TransportFault) as raised:
        await ask(outcome)
    assert (raised.value.cause, model.count) == (cause, 1)
    assert model.url in str(raised.value)


async def test_a_hung_server_times_out(ask):
    with pytest.raises(TransportFault) as raised:
        await ask(Hang(), timeout=0.05)
    assert raised.value.cause == "timeout"


async def test_an_endless_reply_is_refused_even_when_compressed(ask):
    body = b'{"choices": [{"message": {"content": "%b"}}]}' % (b"a" * MAX_REPLY_BYTES)
    with pytest.raises(TransportFault, match="larger than 16 MiB"):
        await ask(Raw(gzip.compress(body, 1), headers={"Content-Encoding": "gzip"}))


async def test_a_server_can_go_away_and_come_back_with_another_model(model):
    settings = ModelSettings(name="scripted")
    async with ModelServer(model.url) as server:
        assert (await server.ask(settings, "go", 0)).text == "fine"
        model.stop()
        with pytest.raises(TransportFault) as down:
            await server.ask(settings, "go", 0)
        model.models = "another"
        model.start()
        with pytest.raises(RequestRefused) as changed:
            await server.ask(settings, "go", 0)
    assert down.value.cause == "connection"
    assert (changed.value.status, changed.value.model_missing) == (404, True)


@pytest.mark.parametrize(
    ("header", "seconds"), [(None, None), (3, 3), ("0.5", 0.5), (-4, 0), ("nan", None), ("x", None)]
)
async def test_retry_after_is_read(ask, header, seconds):
    with pytest.raises(TransportFault) as raised:
        await ask(Status(429, header))
    assert raised.value.retry_after == seconds


async def test_retry_after_may_be_a_date(ask):
    with pytest.raises(TransportFault) as raised:
        await ask(Status(503, formatdate(time.time() + 3600, usegmt=True)))
    assert 3500 < raised.value.retry_after <= 3600


@pytest.mark.parametrize(
    "outcome",
    [
        Overflow(),
        Raw(b'{"object": "error", "message": "Longer than max_model_len 2048."}', 400),
        Raw(b'{"error": {"message": "No.", "type": "exceed_context_size_error"}}', 400),
        Raw(b'{"error": {"message": "No.", "code": "context_length_exceeded"}}', 400),
    ],
)
async def test_a_context_overflow_is_told_apart(ask, outcome):
    with pytest.raises(ContextOverflow):
        await ask(outcome)


@pytest.mark.parametrize(
    ("outcome", "advice"),
    [
        (Status(401), "API key"),
        (Raw(json.dumps({"detail": "Not Found"}).encode(), 404), "ends in /v1"),
        (Status(400, message="System role not supported"), 'system = ""'),
        (Status(400, message="You must provide a chat template"), 'api = "completions"'),
        (Status(400, message="Unknown parameter: 'top_k'."), r'omit = \["top_k"\]'),
        (Status(400, message="max_tokens=9 cannot be greater than max_model_len=8."), "Lower `max"),
    ],
)
async def test_a_refusal_names_the_fix(ask, outcome, advice):
    with pytest.raises(RequestRefused, match=advice) as raised:
        await ask(outcome)
    assert not raised.value.model_missing


async def test_a_redirect_is_not_followed(ask, model):
    with pytest.raises(RequestRefused, match="Redirects are not followed"):
        await ask(Redirect(f"{model.url}/chat/completions"))
    assert model.count == 1


async def test_a_servers_words_become_one_short_harmless_line(ask):
    with pytest.raises(RequestRefused) as raised:
        await ask(Status(400, message="a\n\x1b[2J\ud800" + "b" * 9000))
    assert str(raised.value).isprintable()
    assert len(str(raised.value)) < 600


def test_faults_cross_a_process_boundary():
    fault = pickle.loads(pickle.dumps(TransportFault("slow down", "rate_limited", 2.0)))
    refusal = pickle.loads(pickle.dumps(RequestRefused("no", 404, True)))
    assert (str(fault), fault.cause, fault.retry_after) == ("slow down", "rate_limited", 2.0)
    assert (str(refusal), refusal.status, refusal.model_missing) == ("no", 404, True)


@pytest.mark.parametrize(
    ("retry", "retry_after", "low", "high"),
    [
        (1, None, 0.25, 0.5),
        (4, None, 2, 4),
        (10_000, None, 15, 30),
        (1, 45, 45, 45.5),
        (4, 0, 2, 4),
        (1, 86_400, 300, 300.5),
    ],
)
def test_backoff_doubles_with_jitter_and_obeys_the_server(retry, retry_after, low, high):
    waits = {backoff_seconds(retry, retry_after) for _ in range(50)}
    assert low <= min(waits) < max(waits) <= high
