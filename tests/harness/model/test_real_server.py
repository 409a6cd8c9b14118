"""What the client expects of any server, with a real model.

These run against `evalmill serve` on the CPU. For another server of the same model, with the same
context and key, set EVALMILL_TEST_MODEL_URL: docs/models.md has the commands.
"""

import asyncio
import os

import pytest

from evalmill.errors import ContextOverflow
from evalmill.model import RequestRefused
from evalmill.model.prompts import first_prompt
from evalmill.model.replies import Gathered
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings, ServerRef
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.served import meet
from tests.support.real_model import SMALL_MODEL, need_small_model, served

pytestmark = pytest.mark.slow

KEY = "contract-key"
CONTEXT = 256
ADD = 'def add(a, b):\n    """Return the sum of a and b."""\n'
COUNTING = "1, 2, 3, 4, 5, 6,"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if other := os.environ.get("EVALMILL_TEST_MODEL_URL"):
        yield other
        return
    need_small_model()
    log = tmp_path_factory.mktemp("serve") / "log"
    flags = ["--context", str(CONTEXT), "--threads", "1"]
    with served(SMALL_MODEL, *flags, log=log, env=os.environ | {"VLLM_API_KEY": KEY}) as (_, url):
        yield url


@pytest.fixture
async def server(url):
    async with ModelServer(url, KEY) as server:
        yield server


def settings(**changes):
    return ModelSettings(**{"name": SMALL_MODEL, "temperature": 0, "max_tokens": 40, **changes})


async def test_the_model_is_listed_by_its_own_name_with_its_context(server):
    [model] = (await server.models()).models
    assert (model.name, model.max_model_len) == (SMALL_MODEL, CONTEXT)


async def test_a_chat_model_answers_and_ends_its_turn(server):
    reply = await server.ask(settings(), "What is the capital of France?", 0)
    assert ("Paris" in reply.text, reply.finish_reason) == (True, "stop")
    assert "<|" not in reply.text


async def test_the_default_prompt_gets_code(server):
    reply = await server.ask(settings(), first_prompt(settings(), ADD, "add"), 0)
    assert "def add(a, b):" in reply.text


async def test_a_completion_continues_the_function(server):
    base = settings(api="completions", max_tokens=12)
    reply = await server.ask(base, first_prompt(base, ADD, "add"), 0)
    assert reply.text.startswith("\n    return a + b\n")


@pytest.mark.parametrize("stop", [(" 9",), ("a", "b", "c", "d", " 9")])
async def test_a_stop_string_ends_the_reply_on_either_side(server, stop):
    reply = await server.ask(settings(api="completions", stop=stop, max_tokens=12), COUNTING, 0)
    assert (reply.text, reply.finish_reason) == (" 7, 8,", "stop")


async def test_the_token_limit_truncates_and_tokens_are_counted(server):
    reply = await server.ask(settings(api="completions", max_tokens=3), COUNTING, 0)
    assert (reply.text, reply.truncated) == (" 7,", True)
    assert (reply.prompt_tokens, reply.completion_tokens) == (17, 3)


async def test_the_seed_decides_a_sample(server):
    hot = settings(api="completions", temperature=1.5, top_p=1, max_tokens=6)
    seeds = (1, 2**31 - 1, 1)
    first, other, again = [(await server.ask(hot, "The", seed)).text for seed in seeds]
    assert first == again != other


async def test_requests_in_flight_together_get_their_own_replies(server):
    one = settings(api="completions", max_tokens=3)
    prompts = [f"{n} {n} {n} {n} {n} {n}" for n in range(10)]
    replies = await asyncio.gather(*(server.ask(one, prompt, 0) for prompt in prompts))
    assert [reply.text.split()[0] for reply in replies] == [str(n) for n in range(10)]


@pytest.mark.parametrize("api", ["chat", "completions"])
@pytest.mark.parametrize("words", [CONTEXT, 100 * CONTEXT])
async def test_a_prompt_past_the_context_is_an_overflow(server, api, words):
    with pytest.raises(ContextOverflow):
        await server.ask(settings(api=api), "word " * words, 0)


async def test_a_wrong_key_is_refused(url):
    async with ModelServer(url, "not-the-key") as server:
        with pytest.raises(RequestRefused, match="Check the API key") as refusal:
            await server.ask(settings(), "Hello.", 0)
    assert refusal.value.status == 401


async def test_a_reply_comes_in_many_events(server, monkeypatch):
    events, add = [], Gathered.add
    monkeypatch.setattr(Gathered, "add", lambda self, event: events.append(add(self, event)))
    reply = await server.ask(settings(api="completions", max_tokens=8), COUNTING, 0)
    assert len(events) >= reply.completion_tokens == 8


def test_its_dialect_is_recognised_and_its_replies_bear_a_known_name(url):
    [(_, agreement)] = meet(Endpoint("real", (url,), KEY), ServerRef(), [(settings(), None)])
    assert agreement.terms.dialect in ("llama.cpp", "vllm")

    async def once():
        async with ModelServer(url, KEY) as server:
            return await server.ask(settings(max_tokens=2), "Hello.", 0, agreement.terms)

    assert asyncio.run(once()).completion_tokens == 2
