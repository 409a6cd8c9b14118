"""A Redis with ACL users and TLS, or one that comes late: it works, or the check says why."""

import json
import re
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
import redis

from evalmill.child_process import child_process
from evalmill.errors import InputError
from evalmill_cli.checks import redis_check
from evalmill_cli.checks.redis_check import inspect_redis, wait_for_redis
from evalmill_cli.checks.redis_rights import COMMANDS, MONITORING
from evalmill_scheduler.client import SchedulerUnreachable
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.celery_adapter import TaskSender
from tests.support.cluster import Cluster, evalmill, free_port, until
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import outcomes, seeded_script, sweep_toml

SECRET = "hunter2-hunter2"
STOPS = (signal.SIGTERM, signal.SIGINT)
MANUAL = (Path(__file__).parents[3] / "docs/doctor.md").read_text()
DOCUMENTED = re.search(r"ACL SETUSER evalmill on >PASSWORD (.*)", MANUAL)[1].split()
NEEDED = sorted({f"+{command.split()[0].lower()}" for command in COMMANDS} | {"+multi", "+exec"})


@contextmanager
def server(folder, *options):
    """Yields a client with all rights, on the socket `redis.sock`."""
    path = str(folder / "redis.sock")
    argv = [need_program("redis-server"), "--port", 0, "--bind", "127.0.0.1", "--save", ""]
    argv += ["--dir", folder, "--unixsocket", path, *options]
    with (
        child_process(list(map(str, argv)), log=folder / "redis.log", grace=5),
        redis.Redis(unix_socket_path=path, protocol=2, retry=None) as admin,
    ):

        def answers():
            with suppress(redis.ConnectionError):
                return admin.info()

        until(answers, "Redis")
        yield admin


class Guarded:
    """A Redis whose only port wants TLS and a client's certificate. Its own names another host."""

    def __init__(self, folder, port, admin):
        self.folder, self.port, self.admin = folder, port, admin
        self.tls = {
            "ssl_ca_path": folder / "trusted",
            "ssl_check_hostname": "false",
            "ssl_certfile": folder / "cert.pem",
            "ssl_keyfile": folder / "locked.pem",
            "ssl_password": SECRET,
        }

    def grant(self, *rules):
        self.admin.execute_command("ACL SETUSER", "team", "reset", "on", f">{SECRET}", *rules)

    def url(self, **changes):
        options = {"username": "team", "password": SECRET} | self.tls | changes
        given = {name: value for name, value in options.items() if value is not None}
        return f"rediss://127.0.0.1:{self.port}/0?{urlencode(given)}"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    (folder / "trusted").mkdir()
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=redis.test "
        "-keyout key.pem -out cert.pem",
        f"pkey -in key.pem -aes128 -passout pass:{SECRET} -out locked.pem",
        "x509 -in cert.pem -out trusted/cert.pem",
        "rehash trusted",
    ):
        argv = [need_program("openssl"), *command.split()]
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-key-file", folder / "key.pem"]
    tls += ["--tls-cert-file", folder / "cert.pem", "--tls-ca-cert-file", folder / "cert.pem"]
    with server(folder, *tls) as admin:
        yield Guarded(folder, port, admin)


@pytest.fixture
def guarded(started):
    started.grant(*DOCUMENTED)
    started.admin.flushall()
    started.admin.acl_log_reset()
    return started


def refusal(url, namespace=None):
    finding = inspect_redis(url, namespace)
    assert finding.status == "failed"
    assert "hunter2" not in finding.detail
    return finding.detail


def never_waits(message):
    pytest.fail(message)


def test_the_documented_rule_passes_and_the_check_writes_nothing(guarded):
    changes = guarded.admin.info()["rdb_changes_since_last_save"]
    assert inspect_redis(guarded.url()).status == "ok"
    assert inspect_redis(guarded.url(db=3, client_name="gpu1"), "evalmill").status == "ok"
    assert guarded.admin.info()["rdb_changes_since_last_save"] == changes


@pytest.mark.slow
def test_a_sweep_needs_no_right_but_those_checked(guarded, tmp_path):
    """If it fails, add what Redis denied to `COMMANDS`."""
    need_program("bwrap")
    guarded.grant(*DOCUMENTED, "-@all", *NEEDED)
    with ScriptedModel(seeded_script()) as model:
        toml, out = sweep_toml(tmp_path, model.url, samples=1), tmp_path / "out.db"
        flags = ("--out", out, "--sandbox", "local", "--redis", guarded.url())
        try:
            done = evalmill("run", toml, *flags, timeout=180)
        finally:
            # redis-py tells its version where it may.
            assert {entry["object"] for entry in guarded.admin.acl_log()} <= {"client|setinfo"}
    assert done.returncode == 0, done.stderr
    assert outcomes(out)
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.slow
def test_a_monitored_worker_needs_no_right_but_those_checked(guarded, tmp_path):
    need_program("bwrap")
    guarded.grant("~*", "&*", *NEEDED, *(f"+{each.split()[0]}" for each in MONITORING))
    guarded.admin.config_resetstat()
    with Cluster(tmp_path) as cluster:
        cluster.env["EVALMILL_REDIS_URL"] = guarded.url()
        cluster.register(f"http://127.0.0.1:{free_port()}/v1")
        cluster.start_scheduler()
        cluster.start_worker("--celery-monitoring")
        tidied = "cmdstat_zrangebyscore"
        until(lambda: tidied in guarded.admin.info("commandstats"), "Celery's periodic chores")
    assert {entry["object"] for entry in guarded.admin.acl_log()} <= {"client|setinfo"}


def test_each_missing_command_is_named(guarded):
    for rule in NEEDED:
        guarded.grant(*DOCUMENTED, rule.replace("+", "-"))
        assert rule in refusal(guarded.url()).replace("|", " ").split()
    guarded.grant(*DOCUMENTED, "-select")
    assert refusal(guarded.url(db=1)).endswith(" +select")


@pytest.mark.parametrize(
    ("rules", "lacks"),
    [
        ("~* +@all", "channels that evalmill needs. Grant them with: ACL SETUSER NAME &evalmill*"),
        ("~evalmill* &* +@all", "NAME ~_kombu.binding*"),
        ("~evalmill:* ~_kombu* &* +@all", "NAME ~evalmill*"),
        ("%R~* &* +@all", "NAME ~_kombu.binding* ~evalmill*"),
        ("~* +@all -@scripting", "NAME &evalmill* +evalsha +script|load"),
    ],
)
def test_the_advice_is_what_makes_the_check_pass(guarded, rules, lacks):
    guarded.grant(*rules.split())
    advice = refusal(guarded.url())
    assert advice.endswith(lacks)
    guarded.grant(*rules.split(), *advice.partition("NAME")[2].split())
    assert inspect_redis(guarded.url()).status == "ok"


def test_rights_are_checked_for_the_namespace_and_for_monitoring(guarded):
    assert refusal(guarded.url(), "team").endswith("&team* ~team*")
    with pytest.raises(InputError, match=r"NAME &\* ~\*"):
        wait_for_redis(Broker(guarded.url()), never_waits, monitored=True)


def test_a_disabled_command_is_named(tmp_path):
    with server(tmp_path, "--rename-command", "EVALSHA", ""):
        assert "does not know EVALSHA" in refusal(f"unix://{tmp_path}/redis.sock")


def test_the_urls_options_reach_celery(guarded):
    broker = Broker(guarded.url(db=2, client_name="gpu1", protocol=2, ssl_min_version=772))
    sender = TaskSender(broker)
    try:
        sender.send(broker.queue, ["one"])
        seen = {(c["user"], c["db"]) for c in guarded.admin.client_list() if c["name"] == "gpu1"}
    finally:
        sender.close()
    assert seen == {("team", "2")}
    assert "db2" in guarded.admin.info("keyspace")


def test_a_user_on_a_socket_reaches_celery(guarded):
    broker = Broker(f"unix://{guarded.folder}/redis%2Esock?username=team&password={SECRET}")
    sender = TaskSender(broker)
    try:
        sender.send(broker.queue, ["one"])
    finally:
        sender.close()
    assert guarded.admin.llen(broker.queue) == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"password": f"not-{SECRET}"}, "did not accept the password"),
        ({"ssl_check_hostname": None}, "not valid for '127.0.0.1'"),
        ({"ssl_ca_path": None}, "not trusted"),
        ({"ssl_ca_path": "/absent"}, "ssl_ca_path is not a folder"),
        ({"ssl_ca_certs": "/absent"}, "ssl_ca_certs is not a file"),
        ({"ssl_password": None}, "ssl_keyfile and ssl_password"),
        ({"ssl_ciphers": "none"}, "ssl_ciphers is not one"),
        ({"ssl_min_version": 9}, "ssl_min_version is not one"),
        ({"ssl_cert_reqs": "CERT_NONE"}, "value for ssl_cert_reqs"),
        ({"socket_timeout": "soon"}, "value for socket_timeout"),
        ({"socket_timeout": "nan"}, "value for socket_timeout"),
        ({"protocol": 3}, "value for protocol"),
        ({"client_name": "a b"}, "client_name"),
        ({"hunter2": "rest"}, "an option after its password"),
    ],
)
def test_what_waiting_would_not_mend_fails_at_once(guarded, changes, words):
    assert words in refusal(guarded.url(**changes))
    with pytest.raises(InputError, match=words):
        wait_for_redis(Broker(guarded.url(**changes)), never_waits)


def test_a_server_that_wants_tls_or_a_certificate_says_so(guarded):
    assert "ssl_certfile" in refusal(guarded.url(ssl_certfile=None, ssl_keyfile=None))
    assert "rediss://" in refusal(f"redis://127.0.0.1:{guarded.port}")


def test_the_options_for_retries_and_pools_are_taken_and_have_no_effect():
    given = "redis://host/1?retry_on_timeout=true&client_name=a&max_connections=2"
    assert Broker(given).url == "redis://host/1?client_name=a"


@pytest.mark.parametrize(
    "option", ["decode_responses", "retry_on_error", "ssl_ca_path", "socket_keepalive", "pasword"]
)
def test_an_option_that_cannot_hold_is_refused_by_name(tmp_path, option):
    assert option in refusal(f"unix://{tmp_path}/absent?{option}={SECRET}")


def test_a_socket_that_is_not_there_and_data_that_is_loading_are_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(redis_check, "_PAUSE_SECONDS", 0.01)
    with server(tmp_path) as admin:
        admin.mset({f"key{n}": "x" * 50 for n in range(30_000)})
        admin.save()
    told, slowly = [], ("--key-load-delay", 2_000, "--loading-process-events-interval-bytes", 1024)
    ended = threading.Event()

    def come_late():
        until(lambda: told)
        with server(tmp_path, *slowly) as admin:
            until(lambda: len(told) > 1)
            admin.config_set("key-load-delay", 0)
            ended.wait()

    (thread := threading.Thread(target=come_late)).start()
    try:
        wait_for_redis(Broker(f"unix://{tmp_path}/redis.sock"), told.append)
    finally:
        ended.set()
        thread.join()
    assert "cannot be reached" in told[0]
    assert told[-1].endswith("is still loading its data. Waiting for it.")
    assert len(told) == len(set(told))


def test_a_full_redis_fails_the_check_and_is_waited_for(tmp_path):
    url, told = f"unix://{tmp_path}/redis.sock", []
    with server(tmp_path, "--maxmemory", "1") as admin:

        def make_room(message):
            told.append(message)
            admin.config_set("maxmemory", 0)

        assert refusal(url).endswith("delete what it no longer needs.")
        wait_for_redis(Broker(url), make_room)
    (message,) = told
    assert "is full" in message


def test_a_name_that_does_not_resolve_yet_is_waited_for(guarded, monkeypatch):
    resolve, asked, told = socket.getaddrinfo, [], []

    def late(host, *rest):
        asked.append(host)
        if len(asked) <= 3:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve("127.0.0.1", *rest)

    monkeypatch.setattr(redis_check, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(socket, "getaddrinfo", late)
    url = guarded.url(ssl_check_hostname=None).replace("127.0.0.1", "redis.test")
    wait_for_redis(Broker(url), told.append)
    (message,) = told
    assert "(Name or service not known). Waiting" in message


@pytest.mark.slow
def test_services_that_start_first_wait_and_can_be_stopped(tmp_path):
    need_program("bwrap")
    with Cluster(tmp_path) as cluster, ScriptedModel("") as model:
        cluster.register(model.url)
        cluster.spawn("scheduler", cluster.scheduler_argv())
        cluster.start_worker(wait=False)
        stopped = {n: cluster.spawn(n.name, cluster.scheduler_argv()) for n in STOPS}
        for name in ("scheduler", "worker", *(number.name for number in STOPS)):
            until(lambda name=name: "Waiting for it" in cluster.log(name), name)
        for number, process in stopped.items():
            process.send_signal(number)
            assert process.wait(60) == 0
            assert json.loads(cluster.log(number.name))["level"] == "warning"

        def joined():
            with suppress(SchedulerUnreachable):
                return cluster.client.workers()

        cluster.start_redis()
        until(joined, "the worker")
        assert cluster.log("worker").count("Connection refused") == 1
