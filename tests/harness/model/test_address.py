import base64
import json
import traceback
from urllib.parse import quote

import pytest

from evalmill.errors import EvalmillError, InputError
from evalmill.model.address import parse_address
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings
from tests.support.scripted_model import Raw, Status

SECRET = 'hunter2/"tail+end'


async def everything_shown(server):
    with pytest.raises(EvalmillError) as raised:
        async with server:
            await server.ask(ModelSettings(name="scripted"), "go", 0)
    assert raised.value.__context__ is None
    return "".join(traceback.format_exception(raised.value)) + repr(vars(server))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("http://localhost:8000", "http://localhost:8000/v1"),
        (" http://localhost:8000/v1/ ", "http://localhost:8000/v1"),
        ("http://localhost:8000/v1/chat/completions", "http://localhost:8000/v1"),
        ("https://me:pw@[::1]:8000/api/v2?token=abc", "https://[::1]:8000/api/v2"),
    ],
)
def test_urls_are_taken_as_people_write_them(given, shown):
    assert parse_address(given).shown == shown


@pytest.mark.parametrize(
    "url",
    [
        "",
        "localhost:8000/hunter2",
        "ftp://me:hunter2@localhost",
        "http://me:hunter2@",
        "http://me:hunter2@localhost:port",
        "http://me:hunter2/x@localhost",
        "http://me:123/hunter2@localhost",
        "http://me:123?hunter2@localhost",
        "http://local host/hunter2",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(InputError) as raised:
        parse_address(url)
    assert "hunter2" not in str(raised.value)


def test_a_key_that_cannot_be_a_header_is_refused_without_being_shown():
    with pytest.raises(InputError) as raised:
        parse_address("http://localhost", "hunter2\nX-Other: 1")
    assert "hunter2" not in str(raised.value)


async def test_the_key_is_sent_without_the_newline_of_its_file(model):
    model.api_key = "sesame"
    async with ModelServer(model.url, "sesame\n") as server:
        assert len((await server.models()).models) == 1


@pytest.mark.parametrize(
    "echo",
    [
        lambda key: Status(401, message=f"Bad key {key}"),
        lambda key: Status(500, message="x" * 390 + key),
        lambda key: Status(400, message=f"maximum context length, {key!r}"),
        lambda key: Raw(json.dumps({"headers": [key]}).encode(), 400),
        lambda key: Raw(f"<a href='?k={quote(key, safe='')}'>".encode(), 502),
        lambda key: Raw(key.encode()),
    ],
)
async def test_an_echoed_key_is_hidden(model, echo):
    model.script = lambda request: echo(request.headers["Authorization"].removeprefix("Bearer "))
    assert "hunter2" not in await everything_shown(ModelServer(model.url, SECRET))
    assert model.count == 1


async def test_credentials_in_the_url_are_sent_and_hidden(model):
    basic = base64.b64encode(f"me:{SECRET}".encode()).decode()
    model.script = Status(403, message=f"{basic} is {SECRET}, and the token is opensesame")
    url = model.url.replace("//", f"//me:{quote(SECRET, safe='')}@") + "?token=opensesame"
    shown = await everything_shown(ModelServer(url))
    model.stop()
    shown += await everything_shown(ModelServer(url))
    assert model.requests[0].headers["Authorization"] == f"Basic {basic}"
    assert not [secret for secret in ("hunter2", basic, "opensesame") if secret in shown]


def test_a_one_letter_key_does_not_garble_the_message():
    assert parse_address("http://localhost", "x").quote("max_tokens, x") == "max_tokens, ***"
