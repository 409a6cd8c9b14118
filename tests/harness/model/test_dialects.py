"""The contract with each dialect, against scripted twins. A user gives a name, a URL and a key."""

import pytest

from evalmill import Harness, ModelAgent
from evalmill.errors import ContextOverflow
from evalmill.model import RequestRefused, TransportFault, agent
from evalmill.model.adapting import notes_on
from evalmill.model.address import parse_address
from evalmill.model.dialects import DIALECTS
from evalmill.model.faults import QuotaSpent
from evalmill.model.negotiation import agree, look_up
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings, ServerRef, Terms
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.served import meet
from tests.support import dialects as twins

ANSWER = "def add(x, y):\n    return x + y  # \N{GREEK SMALL LETTER ALPHA}\n"
BY_HOST = ("azure", "anthropic")
THOUGHT = "A sum is wanted, so add them. " * 4


@pytest.fixture(params=twins.SERVERS, ids=lambda kind: kind.__name__)
def twin(request):
    with request.param(answer=ANSWER, context=4096) as server:
        yield server


class User:
    """What `run` does before a sweep starts, and then a worker's request."""

    def __init__(self, twin, key=None, **given):
        self.settings = ModelSettings(**{"name": twin.model, **given})
        # On loopback there is no host to know a provider by.
        by_host = twin.dialect if twin.dialect in BY_HOST else None
        self.server = ModelServer(twin.url, key or twin.key, dialect=by_host)

    async def __aenter__(self):
        try:
            agreement = await agree(self.server, self.settings, await look_up(self.server))
        except BaseException:
            await self.server.aclose()
            raise
        self.terms = agreement.terms
        self.notes = " ".join(notes_on(self.settings, self.terms))
        return self

    async def __aexit__(self, *_):
        await self.server.aclose()

    async def ask(self, prompt="Add two numbers."):
        return await self.server.ask(self.settings, prompt, 7, self.terms)


def test_every_dialect_has_a_twin():
    assert {kind.dialect for kind in twins.SERVERS} == DIALECTS.keys() - {"generic"}


def test_a_provider_is_known_by_its_address_or_its_list(twin):
    if twin.hosted_url:
        assert parse_address(twin.hosted_url).dialect.name == twin.dialect
    if twin.dialect not in BY_HOST:
        [(_, agreement)] = met(twin)
        assert agreement.terms.dialect == twin.dialect


def met(twin, dialect=None):
    settings = ModelSettings(name=twin.model)
    return meet(
        Endpoint("e", (twin.url,), twin.key), ServerRef(dialect=dialect), [(settings, None)]
    )


def test_it_works_with_the_dialect_key_and_without(twin):
    assert met(twin)[0][1].doubt == ""
    [(_, agreement)] = met(twin, twin.dialect)
    assert (agreement.terms.dialect, agreement.doubt) == (twin.dialect, "")


async def test_the_first_request_of_a_sweep_is_taken_and_streamed(twin):
    async with User(twin) as user:
        before = len(twin.requests)
        reply = await user.ask()
    assert (reply.text, reply.truncated, reply.completion_tokens) == (ANSWER, False, 10)
    assert [body["stream"] for body in twin.requests[before:]] == [True]
    assert twin.applied["max_tokens"] == 768


async def test_sampling_is_what_the_sweep_says_or_a_note_says_otherwise(twin):
    async with User(twin) as user:
        await user.ask()
    wanted = twins.NEUTRAL | {"temperature": 0.2, "top_p": 0.95, "max_tokens": 768, "seed": 7}
    for name, value in wanted.items():
        if twin.applied[name] != value:
            assert name in user.notes or name.replace("_", " ") in user.notes, twin.applied


@pytest.mark.parametrize(
    "given",
    [
        {"temperature": 0.7},
        {"temperature": 1.5},
        {"temperature": 0.0},
        {"top_p": 0.5},
        {"top_p": 1.0},
        {"extra_body": {"top_k": 20}},
        {"extra_body": {"min_p": 0.1}},
        {"extra_body": {"repetition_penalty": 1.2}},
        {"extra_body": {"presence_penalty": 0.5}},
    ],
    ids=str,
)
async def test_a_chosen_value_is_applied_refused_or_noted(twin, given):
    [(name, value)] = given.get("extra_body", given).items()
    try:
        async with User(twin, **given) as user:
            await user.ask()
    except RequestRefused as refusal:
        told = name.rpartition("_")[2] in str(refusal).lower()
    else:
        told = f"sets {name}" in user.notes
    assert told or twin.applied[name] == value


async def test_thinking_is_kept_apart_and_counted(twin):
    twin.thinking = THOUGHT if twin.reasoning not in (None, "inline") else ""
    async with User(twin) as user:
        reply = await user.ask()
    assert (reply.text, reply.completion_tokens) == (ANSWER, 40 if twin.thinking else 10)
    if twin.thinking and twin.dialect != "anthropic":
        assert reply.reasoning.text == ("" if twin.reasoning == "hidden" else THOUGHT)
        assert reply.reasoning.tokens == pytest.approx(30, abs=reply.reasoning.estimated)


@pytest.mark.parametrize("limit", [2, 6])
async def test_the_token_limit_is_the_models_doing(twin, limit):
    async with User(twin, max_tokens=limit) as user:
        reply = await user.ask()
    assert (reply.truncated, reply.completion_tokens) == (True, limit)
    assert ANSWER.startswith(reply.text)


async def test_a_completion_is_cut_at_its_stop_string(twin):
    twin.answer = "\n    return 1\ndef other(): ..."
    if not twin.completes:
        with pytest.raises(RequestRefused, match="api"):
            await User(twin, api="completions").__aenter__()
        return
    async with User(twin, api="completions") as user:
        assert (await user.ask("def f():")).text == "\n    return 1"


async def test_each_fault_is_told_apart(twin):
    async with User(twin) as user:
        for kind in twin.faults:
            twin.fail_next(kind)
            with pytest.raises(QuotaSpent if kind == "quota" else TransportFault) as raised:
                await user.ask()
            expected = {"rate_limit": "rate_limited", "withheld": "withheld"}
            assert kind not in expected or raised.value.cause == expected[kind]
            twin.recover()
        assert (await user.ask()).text == ANSWER


async def test_a_prompt_past_the_context_is_an_overflow(twin):
    async with User(twin) as user:
        with pytest.raises(ContextOverflow):
            await user.ask("word" * 5000)


async def test_a_repair_gets_the_room_that_is_left(twin):
    prompts = ["t", "word" * 3900]
    model = ModelAgent(twin.model, twin.url, api_key=twin.key, dialect=twin.dialect)
    verdicts = iter([False, True])
    harness = Harness(model, lambda _: next(verdicts), repair=lambda _: prompts[1])
    assert (await harness.run(prompts[0])).stop_reason == "passed"
    assert twin.applied["max_tokens"] >= 190


async def test_a_wrong_key_or_name_is_told_before_the_start(twin):
    if twin.key:
        with pytest.raises(RequestRefused, match="Check the API key"):
            async with User(twin, key="wrong") as user:
                # TGI lists its model to anyone.
                await user.ask()
    if twin.dialect != "azure":
        with pytest.raises(Exception, match=r"does not serve|Check the model's `name`"):
            await User(twin, name="no-such").__aenter__()


@pytest.mark.parametrize(
    "kind", [twins.Vllm, twins.Sglang, twins.Tgi, twins.Ollama, twins.LlamaCpp]
)
def test_other_weights_show(kind):
    with kind() as twin:
        [(first, one)] = met(twin)
        twin.weights = "later"
        [(second, other)] = met(twin)
    assert (first, one.terms.weights) != (second, other.terms.weights)


async def test_tgi_has_no_penalty_even_when_it_is_not_recognised():
    with twins.Tgi() as twin:
        async with ModelServer(twin.url, twin.key) as server:
            await server.ask(ModelSettings(name=twin.model), "p", 0, Terms("generic"))
    assert twin.applied["repetition_penalty"] == 1


async def test_the_library_adapts_once_and_says_so(caplog, monkeypatch):
    monkeypatch.setattr(agent, "backoff_seconds", lambda *_: 0)
    with twins.OpenAIReasoning(answer="7") as twin:
        model = ModelAgent(twin.model, twin.url, api_key=twin.key)
        assert (await model("p")).text == "7"
        before = len(twin.requests)
        await model("p")
        assert len(twin.requests) == before + 1
        assert caplog.text.count("refuses temperature") == 1
        with pytest.raises(RequestRefused, match="temperature"):
            await ModelAgent(twin.model, twin.url, api_key=twin.key, temperature=0.2)("p")
