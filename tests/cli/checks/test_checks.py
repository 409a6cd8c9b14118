import socket

import pytest
import redis

from evalmill.errors import InputError
from evalmill_cli.checks import redis_check, servers
from evalmill_cli.checks.redis_check import inspect_redis
from evalmill_cli.checks.servers import check_servers, inspect_servers
from evalmill_cli.processes.private_redis import private_redis
from tests.support.scripted_model import ScriptedModel, Status
from tests.support.sweep_text import TOP, model, sweep_of

SECRET = "hunter2-hunter2"


def check_redis(url):
    inspect_redis(url).enforce()


def refusal(check, argument):
    with pytest.raises(InputError) as caught:
        check(argument)
    assert "hunter2" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def redis_url(tmp_path):
    with private_redis(tmp_path) as url:
        yield url


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def port():
    """A port of our own, which refuses connections until it is told to listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address(port):
    return "{}:{}".format(*port.getsockname())


def test_a_password_is_checked_and_never_shown(redis_url, client):
    client.config_set("requirepass", SECRET)
    check_redis(f"{redis_url}?password={SECRET}")
    assert SECRET not in redis_check.inspect_redis(f"{redis_url}?password={SECRET}").detail
    for url in (redis_url, redis_url.replace("//", f"//:not-{SECRET}@")):
        assert "did not accept the password" in refusal(check_redis, url)


def test_a_redis_that_is_down_is_named(port):
    message = refusal(check_redis, f"redis://:{SECRET}@{address(port)}/0")
    assert f"Redis at {address(port)} cannot be reached (Connection refused). Start it" in message


def test_a_redis_that_hangs_is_given_up_on(port, monkeypatch):
    monkeypatch.setattr(redis_check, "_SECONDS", 0.05)
    port.listen()
    assert "did not answer in time" in refusal(check_redis, f"redis://{address(port)}")


def test_another_kind_of_server_is_not_taken_for_redis():
    with ScriptedModel("") as server:
        message = refusal(check_redis, f"redis://:{SECRET}@127.0.0.1:{server.port}")
    assert "Check the port" in message


@pytest.mark.parametrize(
    "url",
    ["{0}", "http://{0}", "redis://{0}/hunter2@{0}", "redis://{0}#hunter2@{0}", "unix://"],
)
def test_a_malformed_redis_url_is_not_repeated(url, port):
    assert "is not valid" in refusal(check_redis, url.format(address(port)))


def test_a_redis_that_takes_no_writes_is_refused(redis_url, client, port):
    assert "no database of that number" in refusal(check_redis, f"{redis_url}?db=99")
    client.config_set("maxmemory", 1)
    assert "is full" in refusal(check_redis, redis_url)
    client.config_set("maxmemory", 0)
    client.replicaof(*port.getsockname())
    assert "read-only replica" in refusal(check_redis, redis_url)


def test_an_old_redis_is_refused(redis_url, monkeypatch):
    monkeypatch.setattr(redis_check, "OLDEST_REDIS", (99, 0))
    assert "Upgrade it" in refusal(check_redis, redis_url)


def test_a_redis_that_evicts_gets_a_warning(redis_url, client, capsys):
    check_redis(redis_url)
    assert capsys.readouterr().err == ""
    client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    check_redis(redis_url)
    assert "noeviction" in capsys.readouterr().err


def sweep_for(url, more="", name="scripted"):
    return sweep_of(TOP + model(name, url=url, more=more))


def tried(sweep):
    (finding,) = inspect_servers(sweep, generate=True)
    return finding


def test_checking_servers_generates_nothing():
    with ScriptedModel("") as server:
        check_servers(sweep_for(server.url))
    assert server.count == 0


def test_a_model_server_that_is_down_comes_with_the_command_to_start_it(port):
    message = refusal(check_servers, sweep_for(f"http://{address(port)}/v1"))
    assert address(port) in message
    assert "evalmill serve scripted" in message


def test_a_model_server_that_hangs_is_given_up_on(port, monkeypatch):
    monkeypatch.setattr(servers, "_LISTING_SECONDS", 0.05)
    port.listen()
    assert "No reply came" in refusal(check_servers, sweep_for(f"http://{address(port)}/v1"))


def test_a_model_that_is_not_served_is_told_what_is():
    with ScriptedModel("", models=["org/llama-8b", "other"]) as server:
        message = refusal(check_servers, sweep_for(server.url, name="llama-8B"))
    assert 'It serves "org/llama-8b", "other". Did you mean "org/llama-8b"?' in message


def test_a_helper_is_checked_too():
    with ScriptedModel("") as server:
        big = model("big", table="[[helper]]", url=server.url, more="label = 'big'")
        harness = "[harness]\nrepair = { name = 'escalate', model = 'big' }"
        message = refusal(check_servers, sweep_for(server.url, big + harness))
    assert 'does not serve "big"' in message


def test_a_key_is_checked_and_never_shown(monkeypatch):
    with ScriptedModel("", api_key=SECRET) as server:
        assert "api_key_env =" in tried(sweep_for(server.url)).detail
        keyed = sweep_for(server.url, "api_key_env = 'CHECK_KEY'")
        monkeypatch.setenv("CHECK_KEY", f"not-{SECRET}")
        assert "It was read from CHECK_KEY" in tried(keyed).detail
        assert "hunter2" not in tried(keyed).detail
        monkeypatch.setenv("CHECK_KEY", SECRET)
        assert tried(keyed).status == "ok"


def test_max_tokens_must_leave_room_for_the_prompt(capsys):
    with ScriptedModel("", max_model_len=1024) as server:
        message = refusal(check_servers, sweep_for(server.url, "max_tokens = [8, 1024, 16]"))
        assert "max_tokens = 1024 leaves no room" in message
        check_servers(sweep_for(server.url, "max_tokens = 512"))
        assert capsys.readouterr().err == ""
        check_servers(sweep_for(server.url, "max_tokens = 1000"))
        assert "may not fit" in capsys.readouterr().err


def test_an_endpoint_cannot_be_run_locally():
    sweep = sweep_of(TOP + "[model]\nname = 'm'\nendpoint = 'gpu'")
    assert "evalmill submit" in refusal(check_servers, sweep)


def test_a_trial_shows_a_refusal_that_the_listing_hides():
    with ScriptedModel(Status(400, message="This model has no chat template")) as server:
        (finding,) = inspect_servers(sweep_for(server.url, "top_p = [0.5, 1]"), generate=True)
    assert finding.status == "failed"
    assert 'api = "completions"' in finding.detail
    assert server.count == 1
