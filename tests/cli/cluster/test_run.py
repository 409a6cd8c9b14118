import json
import os
import pty
import re
import signal
import subprocess
import urllib.request
from collections import Counter
from contextlib import suppress

import docker
import psutil
import pytest
import redis

from evalmill_sandbox.boxes.owners import PID_LABEL
from tests.support.cluster import EVALMILL, Cluster, evalmill, free_port, until
from tests.support.needs import need_docker, need_program
from tests.support.processes import is_running
from tests.support.scripted_model import ScriptedModel, Status
from tests.support.seeded_model import attempts_in, outcomes, seeded_script, sweep_toml
from tests.workers.conftest import Dam

pytestmark = pytest.mark.slow


@pytest.fixture
def model():
    need_program("bwrap")
    with ScriptedModel(seeded_script()) as scripted:
        yield scripted


def run(toml, *flags, **options):
    return evalmill("run", toml, "--sandbox", "local", *flags, cwd=toml.parent, **options)


def test_the_same_command_runs_only_what_is_new(tmp_path, model):
    out = tmp_path / "sweep.db"
    first = run(sweep_toml(tmp_path, model.url, top="limit = 4"), "--json")
    assert json.loads(first.stdout)["cells"][0]["runs"]["done"] == 8
    before = outcomes(out)
    assert run(tmp_path / "sweep.toml").returncode == 0
    assert model.count == attempts_in(before)

    larger = {"samples": 3, "top": "limit = 6", "model": "temperature = [0.2, 0.8]"}
    assert run(sweep_toml(tmp_path, model.url, **larger)).returncode == 0
    after = outcomes(out)
    assert len(after) == 2 * 6 * 3
    assert model.count == attempts_in(after)
    assert all(after["temperature=0.2", *run[1:]] == its for run, its in before.items())

    untouched = out.read_bytes()
    changed = run(sweep_toml(tmp_path, model.url, **{**larger, "model": "max_tokens = 99"}))
    assert (changed.returncode, changed.stdout) == (2, "")
    assert "model.max_tokens was 768 and is now 99" in changed.stderr
    assert outcomes(out) == after
    assert len(out.read_bytes()) == len(untouched)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sweep.db", "sweep.toml"]


def test_a_file_keeps_to_its_weights_and_new_starts_afresh(tmp_path, model):
    toml = sweep_toml(tmp_path, model.url, top="limit = 1")
    assert "Nothing to do" not in run(toml).stderr
    assert run(toml).stderr.startswith("Nothing to do")
    asked, before = model.count, outcomes(tmp_path / "sweep.db")
    model.root = "later"
    refused = run(toml)
    assert (refused.returncode, "--new" in refused.stderr, model.count) == (2, True, asked)
    again = evalmill("rerun", tmp_path / "sweep.db", "--sandbox", "local")
    assert (again.returncode, '"later"' in again.stderr) == (2, True)
    assert run(toml, "--new").returncode == 0
    assert (model.count, outcomes(tmp_path / "sweep.1.db")) == (2 * asked, before)
    assert run(toml).stderr.startswith("Nothing to do")


def test_bad_input_stops_before_any_work(tmp_path, model):
    (tmp_path / "notes.db").write_text("not a sweep")
    down = f"http://127.0.0.1:{free_port()}/v1"
    good = sweep_toml(tmp_path, model.url)
    other = sweep_toml(tmp_path, model.url, name="other")
    other.write_text(other.read_text().replace("scripted", "unserved"))
    for toml, flags, told in [
        (sweep_toml(tmp_path, model.url, name="key", model="temprature = 1"), [], "temperature"),
        (sweep_toml(tmp_path, down, name="down"), [], "nothing listens"),
        (other, [], "does not serve"),
        (good, ["--out", "notes.db"], "is not a sweep file"),
        (good, ["--out", "no/such/folder.db"], "Choose another folder"),
        (good, ["--redis", f"redis://:hunter2@127.0.0.1:{free_port()}/0"], "cannot be reached"),
    ]:
        done = run(toml, *flags)
        assert (done.returncode, done.stdout) == (2, "")
        assert told in done.stderr
        assert done.stderr.count("\n") == 1
        assert "hunter2" not in done.stderr
    assert model.count == 0
    assert [path.name for path in tmp_path.glob("*.db")] == ["notes.db"]
    assert (tmp_path / "notes.db").read_text() == "not a sweep"


def test_failed_runs_are_missing_not_wrong_and_rerun_from_the_file(tmp_path, model):
    script = model.script
    model.script = lambda r: Status(400) if "ValueError" in r.prompt else script(r)
    failing = run(sweep_toml(tmp_path, model.url), "--json")
    (cell,) = json.loads(failing.stdout)["cells"]
    assert (failing.returncode, "evalmill rerun sweep.db" in failing.stderr) == (3, True)
    assert cell["runs"]["done"] + cell["runs"]["failed"] == 24
    assert cell["baseline"]["plus"]["pass@1"]["mean"] == 1

    model.script, refused = script, cell["runs"]["failed"]
    again = evalmill("rerun", "sweep.db", "--sandbox", "local", cwd=tmp_path)
    assert again.returncode == 0, again.stderr
    found = outcomes(tmp_path / "sweep.db")
    assert (len(found), model.count) == (24, attempts_in(found) + refused)


def test_a_budget_pauses_a_local_run_until_it_is_raised(tmp_path, model):
    toml = sweep_toml(tmp_path, model.url, more="[budget]\nattempts = 10")
    paused = run(toml, "--concurrency", 2)
    assert (paused.returncode, "Raise the limit" in paused.stderr) == (4, True)
    assert 10 <= model.count <= 12
    assert run(sweep_toml(tmp_path, model.url, more="[budget]\nattempts = 999")).returncode == 0
    assert model.count == attempts_in(outcomes(tmp_path / "sweep.db"))


def test_a_key_reaches_the_server_and_nothing_else(tmp_path, model):
    model.api_key = key = "sk-very-secret"
    toml = sweep_toml(tmp_path, model.url, samples=1, model='api_key_env = "MY_KEY"')
    with Cluster(tmp_path) as shared:
        shared.start_redis()
        done = run(toml, env={"MY_KEY": key, **shared.env})
        assert done.returncode == 0, done.stderr
        assert shared.store.info()["total_commands_processed"] > model.count > 0
        assert shared.store.keys() == []
    assert key not in done.stdout + done.stderr
    assert key.encode() not in (tmp_path / "sweep.db").read_bytes()


def test_a_terminal_shows_progress_and_prometheus_gets_metrics(tmp_path, model):
    model.script = dam = Dam(after=0)
    port, (ours, theirs) = free_port(), pty.openpty()
    argv = [*EVALMILL, "run", sweep_toml(tmp_path, model.url, samples=50), "--sandbox", "local"]
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [*argv, f"--metrics-port={port}", "--concurrency=4"],
        cwd=tmp_path,
        stdout=theirs,
        stderr=theirs,
        env=env,
    ) as process:
        os.close(theirs)
        seen = b""
        try:
            while not all(word in seen for word in (b"/600 runs", b"pass@1", b"tokens/s", b"left")):
                seen += os.read(ours, 65536)
                dam.after += 5 * (b"tokens/s" in seen)
            pages = [
                urllib.request.urlopen(f"http://127.0.0.1:{each}/metrics").read().decode()
                for each in (port, port + 1)
            ]
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(OSError):
                while os.read(ours, 65536):
                    pass
    os.close(ours)
    assert process.returncode == 130
    assert "evalmill_tokens_total{" in pages[0]
    assert "evalmill_transport_retries_total{" in pages[0]
    assert re.search(r'node_duration_seconds_count{node="Generate"} [1-9]', pages[1])


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_and_nothing_is_lost(tmp_path, tmp_path_factory, model, ending):
    need_docker()
    model.script, temporary = (dam := Dam()), tmp_path_factory.mktemp("t")
    argv = [*EVALMILL, "run", sweep_toml(tmp_path, model.url), "--sandbox", "docker"]
    env = {**os.environ, "TMPDIR": str(temporary), "EVALMILL_CACHE": str(tmp_path / "cache")}
    engine = docker.from_env()

    def containers():
        every = engine.api.containers(all=True, filters={"label": PID_LABEL})
        return [each for each in every if int(each["Labels"][PID_LABEL]) in pids]

    def recorded():
        with suppress(Exception):
            return outcomes(tmp_path / "sweep.db")

    with subprocess.Popen(
        argv, cwd=tmp_path, env=env, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            until(lambda: len(dam.answered) == dam.after, "the first replies", 400)
            until(recorded, "the first runs")
            started = psutil.Process(process.pid).children(recursive=True)
            pids = {process.pid, *(each.pid for each in started)}
            assert "redis-server" in {each.name() for each in started}
            assert containers()
            assert list(temporary.iterdir())
            kept = until(recorded, "the runs so far")
            os.killpg(process.pid, ending) if ending else dam.open()
            said = process.communicate(timeout=120)[1].decode()
        finally:
            process.kill()

    def leftovers():
        return [*filter(is_running, started), *containers(), *temporary.iterdir()]

    if ending == signal.SIGKILL:
        until(lambda: not leftovers(), "the guards to clean up")
    else:
        assert leftovers() == []
        assert (process.returncode, "Traceback" in said) == (130 if ending else 0, False)
    dam.open()
    assert subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True).returncode == 0
    found, asked = outcomes(tmp_path / "sweep.db"), Counter(r.seed for r in model.requests)
    assert (len(found), len(asked)) == (24, attempts_in(found))
    assert kept.items() <= found.items()
    replies = [attempt[1] for outcome in kept.values() for attempt in outcome[-1]]
    assert {asked[int(reply.split()[-1].rstrip("."))] for reply in replies} == {1}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "sweep.db", "sweep.toml"]
    engine.close()


def test_a_suspended_run_goes_on(tmp_path, tmp_path_factory, model):
    model.script, temporary = (dam := Dam()), tmp_path_factory.mktemp("t")
    argv = [*EVALMILL, "run", sweep_toml(tmp_path, model.url), "--sandbox", "local"]
    env = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen([*argv, "--lease-seconds", "2"], cwd=tmp_path, env=env) as process:
        try:
            until(lambda: len(dam.answered) == dam.after)
            (log,) = temporary.glob("evalmill-worker-*/log")
            children = psutil.Process(process.pid).children()
            (server,) = [each for each in children if each.name() == "redis-server"]
            address = f"{server.cwd()}/redis.sock"
            with redis.Redis(unix_socket_path=address, protocol=2) as store:
                (lock,) = until(lambda: store.keys("*:scheduler"), "the scheduler's lock")
                process.send_signal(signal.SIGSTOP)
                dam.open()
                until(lambda: not store.exists(lock), "the scheduler's lock to lapse")
            until(lambda: "no word from the scheduler" in log.read_text(), "the worker to notice")
            process.send_signal(signal.SIGCONT)
            assert process.wait(120) == 0
        finally:
            process.kill()
    assert model.count == attempts_in(outcomes(tmp_path / "sweep.db"))
