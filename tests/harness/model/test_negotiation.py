"""Meeting a server of no known dialect."""

import itertools
from dataclasses import replace
from unittest.mock import ANY

import pytest

from evalmill.errors import InputError
from evalmill.model import RequestRefused, TransportFault, negotiation, trial
from evalmill.model.adapting import notes_on
from evalmill.model.listing import read_listing
from evalmill.model.negotiation import agree, look_up
from evalmill.model.prompts import check_model_settings
from evalmill.model.requests import request_body
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings, Terms
from tests.support.scripted_model import Answer, Hang, ScriptedModel, Status

WORDS = [
    "Unknown field {}.",
    "Bad request.",
    "unknown field `{}`, expected one of `max_tokens`, `temperature`",
    "With this temperature, {} is not taken.",
]


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(trial, "backoff_seconds", lambda *_, **__: 0)


async def met(script, models="m", owner="someone", aliases=(), earlier=None, **given):
    settings = ModelSettings(name="m", **given)
    with ScriptedModel(script, models=models, owner=owner) as model:
        async with ModelServer(model.url) as server:
            agreement = await agree(server, settings, await look_up(server), aliases, earlier)
    return agreement, " ".join(notes_on(settings, agreement.terms)), model.count


def refusing(*fields, words="Unknown field {}."):
    def script(request):
        found = [field for field in fields if field in request.body]
        return Status(400, message=words.format(found[0])) if found else "OK"

    return script


@pytest.mark.parametrize("words", WORDS)
@pytest.mark.parametrize(
    "fields", [(), ("seed",), ("top_k", "min_p", "top_p"), ("stream_options",), ("stream",)]
)
async def test_just_what_is_refused_is_left_out(fields, words):
    agreement, notes, _ = await met(refusing(*fields, words=words))
    assert (set(agreement.terms.left_out), agreement.doubt) == (set(fields), "")
    assert ("seed" in notes, "top_p" in notes) == ("seed" in fields, "top_p" in fields)


@pytest.mark.parametrize("words", ["Unknown field {}.", "Bad request."])
async def test_the_limit_is_renamed_and_never_left_out(words):
    agreement, _, _ = await met(refusing("max_tokens", words=words))
    assert (agreement.terms.limit_field, agreement.terms.left_out) == ("max_completion_tokens", ())


async def test_a_server_that_takes_no_limit_needs_the_users_word():
    script = refusing("max_tokens", "max_completion_tokens")
    with pytest.raises(RequestRefused, match="omit"):
        await met(script)
    assert (await met(script, omit=("max_tokens",)))[0].doubt == ""


async def test_our_own_system_message_goes_and_the_users_stays():
    def script(request):
        has_system = len(request.body["messages"]) > 1
        return Status(400, message="System role not supported") if has_system else "OK"

    assert "no system message" in (await met(script))[1]
    with pytest.raises(RequestRefused, match='system = ""'):
        await met(script, system="Be brief.")


@pytest.mark.parametrize("given", [{"temperature": 0.2}, {"extra_body": {"top_k": 20}}])
async def test_a_chosen_value_is_never_dropped(given):
    script = refusing("temperature", "top_k")
    with pytest.raises(RequestRefused, match="omit"):
        await met(script, **given)
    agreement, _, _ = await met(refusing("temperature", "top_k", words="No."), **given)
    assert (agreement.terms.left_out, "No." in agreement.doubt) == ((), True)


def test_omit_leaves_out_any_field_and_false_only_ours():
    settings = ModelSettings(
        name="m",
        omit=("temperature", "mine"),
        extra_body={"mine": 1, "seed": False, "echo2": False},
    )
    check_model_settings(settings)
    body = request_body(settings, Terms(), "p", 0)
    assert (body.keys() & {"temperature", "mine", "seed"}, body["echo2"]) == (set(), False)
    with pytest.raises(InputError, match='Did you mean "temperature"'):
        check_model_settings(ModelSettings(name="m", omit=("temprature",)))


async def test_a_server_that_people_run_themselves_is_not_tried():
    assert (await met("OK", owner="vllm"))[2] == 0


async def test_the_list_of_models_is_optional():
    agreement, _, _ = await met("OK", models=None)
    assert (agreement.terms.listed, agreement.doubt) == (False, "")
    with pytest.raises(TransportFault):
        await met(Status(500), models=None)


@pytest.mark.parametrize("outcome", [Status(429), Status(500), Status(402)])
async def test_a_passing_fault_does_not_stop_the_start(outcome):
    agreement, _, _ = await met(outcome)
    assert (agreement.terms.names, agreement.terms.tried, "answered" in agreement.doubt) == (
        (),
        False,
        True,
    )


async def test_a_server_that_is_silent_until_it_has_written_all_is_taken(monkeypatch):
    monkeypatch.setattr(trial, "_TRIAL_SECONDS", 0.05)
    assert (await met(Hang()))[0].doubt == ""


async def test_a_steady_other_name_is_an_alias_and_is_noted():
    agreement, notes, _ = await met(Answer("OK", model="behind"))
    assert (agreement.terms.names, '"behind"' in notes) == (("behind",), True)
    assert (await met(Answer("OK", model="m-2026-01-31")))[1] == ""


async def test_a_fallback_is_no_alias():
    writers = itertools.chain(["fallback"], itertools.repeat("m"))
    agreement, _, _ = await met(lambda _: Answer("OK", model=next(writers)))
    assert agreement.terms.names == ()
    for owner in ("someone", "openai-internal"):
        with pytest.raises(InputError, match="lists as another model"):
            await met(Answer("OK", model="other"), models=["m", "other"], owner=owner)


async def test_a_gateway_with_several_names_needs_them_as_aliases():
    writers = itertools.cycle(["one", "two"])

    def script(_):
        return Answer("OK", model=next(writers))

    with pytest.raises(InputError, match=r'aliases = \["one", "two"\]'):
        await met(script)
    assert {*(await met(script, aliases=("one", "two")))[0].terms.names} == {"one", "two"}


async def test_earlier_terms_stand_and_a_failed_trial_takes_nothing_from_them():
    earlier = (await met(refusing("temperature")))[0].terms
    assert await met(Status(500), earlier=earlier) == (negotiation.Agreement(earlier), ANY, 0)
    dated = replace(earlier, answers_as="m-2026-01-31")
    agreement, _, _ = await met(Status(429), earlier=dated)
    assert (agreement.terms, bool(agreement.doubt)) == (dated, True)
    later = (await met(Answer("OK", model="m-2026-06-06"), earlier=dated))[0].terms
    assert (later.left_out, later.answers_as) == (("temperature",), "m-2026-06-06")


@pytest.mark.parametrize("status", [400, 501])
async def test_a_server_that_cannot_stream_is_not_asked_to(status):
    def script(request):
        return Status(status, message="Streaming: no.") if "stream" in request.body else "OK"

    assert (await met(script))[0].terms.left_out == ("stream",)


@pytest.mark.parametrize(("counts_whole", "left_out"), [(True, ("stream",)), (False, ())])
async def test_streaming_is_given_up_for_a_count_of_tokens(counts_whole, left_out):
    def script(request):
        return Answer("OK", usage=counts_whole and "stream" not in request.body)

    assert (await met(script))[0].terms.left_out == left_out


@pytest.mark.parametrize(
    ("card", "dialect"),
    [
        ({"id": "google/gemma-3-1b-it", "owned_by": "google"}, "generic"),
        ({"id": "me/smol:135m", "owned_by": "me"}, "ollama"),
        ({"id": "me/smol", "owned_by": "me"}, "generic"),
    ],
)
def test_an_owner_alone_makes_no_dialect(card, dialect):
    assert read_listing({"data": [card]}).dialect.name == dialect


def test_an_empty_list_is_none():
    assert not read_listing({"data": []}).whole


async def test_a_key_that_is_part_of_the_models_name_does_no_harm():
    settings = ModelSettings(name="local-m")
    with ScriptedModel("OK", models="local-m") as model:
        async with ModelServer(model.url, "local") as server:
            terms = (await agree(server, settings, await look_up(server))).terms
            assert (await server.ask(settings, "p", 0, terms)).text == "OK"
