import json
import re
import shutil
import time

import pytest
import redis

from evalmill.errors import EvalmillError
from evalmill_scheduler.client import Client
from tests.support.needs import ROOT
from tests.support.scripted_model import Status
from tests.support.seeded_model import attempts_in, outcomes, sweep_toml

# Whichever test is first waits for the images to be built.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def test_redis_wants_its_password_persists_and_never_evicts(stack):
    settings = stack.checkout.settings
    place = {"host": settings["BIND_WORKERS"], "port": int(settings["REDIS_PORT"]), "protocol": 2}
    with redis.Redis(**place, retry=None) as stranger, pytest.raises(redis.AuthenticationError):
        stranger.ping()
    with redis.Redis(**place, password=settings["REDIS_PASSWORD"]) as store:
        info = store.info()
    assert (info["aof_enabled"], info["maxmemory_policy"]) == (1, "noeviction")


def test_the_lint_and_types_validators_work_in_the_locked_down_containers(stack):
    stack.scale(2)
    checks = 'max_attempts = 1\nvalidators = ["lint", "types"]'
    path = sweep_toml(stack.folder, "model", name="static", top="limit = 1", harness=checks)
    found = stack.finish(stack.client.submit(path).id)
    assert [verdict.passed for *_, ((_, _, verdict, _, _),) in found.values()] == [True, True]


def test_the_commands_work_against_a_scheduler_and_two_workers(stack, undisturbed):
    stack.scale(2)
    path = stack.sweep()
    assert stack.command("submit", path, "--dry-run")["runs"] == 48
    stack.held.hold(after=30)
    sweep = stack.command("submit", path)["id"]
    stack.until(lambda: stack.client.status(sweep).runs.done, "a finished run")
    stack.until(lambda: all(map(stack.runs_on, stack.containers("worker"))), "both to be busy")
    workers = stack.command("status", sweep)["workers"]
    assert [worker["sandbox"] for worker in workers] == ["docker", "docker"]
    assert stack.command("pause", sweep)["state"] == "paused"
    partial = outcomes(stack.folder / stack.command("download", sweep)["path"])
    assert 0 < len(partial) < 48
    assert all(undisturbed[run] == outcome for run, outcome in partial.items())

    other = stack.client.submit(stack.sweep()).id
    assert stack.command("cancel", other)["state"] == "cancelled"
    assert stack.command("resume", sweep)["state"] == "running"
    stack.held.release()
    assert stack.command("watch", sweep)["runs"]["done"] == 48
    states = {each["id"]: each["state"] for each in stack.command("list")}
    assert (states[sweep], states[other]) == ("finished", "cancelled")
    assert stack.finish(sweep) == undisturbed


def test_rerun_finishes_the_runs_that_failed(stack, undisturbed):
    stack.scale(2)
    seeded, refused = stack.held.script, set()

    def script(request):
        """A worker that meets only refusals lets the other try, so these must last."""
        if len(refused) < 5:
            refused.add(request.seed)
        return Status(400) if request.seed in refused else seeded(request)

    stack.held.script = script
    try:
        status = stack.command("submit", stack.sweep(), "--watch", status=3)
    finally:
        stack.held.script = seeded
    assert status["runs"]["failed"] == stack.command("rerun", status["id"])["runs"] == 5
    assert stack.finish(status["id"]) == undisturbed


def test_it_survives_a_restart_in_mid_sweep(stack, undisturbed):
    stack.scale(2)
    sweep = stack.submit(hold_after=30)
    known = {each.id for each in stack.client.sweeps()}
    before = {each.id for each in stack.client.workers()}
    stack.until(lambda: stack.prometheus.value("evalmill_workers"), "a scrape")
    scraped = time.time()
    # The held replies never come, so the workers are not given their two minutes to wait.
    stack.checkout.compose("restart", "--timeout", 3)
    stack.until(lambda: len({each.id for each in stack.client.workers()} - before) == 2, "workers")
    assert {each.id for each in stack.client.sweeps()} == known
    assert stack.finish(sweep) == undisturbed
    stack.until(stack.prometheus.is_ready, "Prometheus to be back")
    assert stack.prometheus.value("evalmill_workers", scraped)


def test_a_backup_from_mid_sweep_is_restored_as_the_manual_says(stack, undisturbed):
    stack.scale(2)
    sweep = stack.submit(hold_after=30)
    (backup := stack.checkout.folder / "backup").mkdir()
    stack.client.download(sweep, backup / f"{sweep}.db")
    kept = len(outcomes(backup / f"{sweep}.db"))
    stack.finish(sweep)
    stack.held.hold()
    manual = (ROOT / "docs/deploy.md").read_text()
    (restore,) = re.findall(r"```sh\n(docker compose stop .*?)```", manual, re.DOTALL)
    stack.checkout.shell(restore.replace("ID.db", f"{sweep}.db"))
    stack.until(lambda: stack.held.waiting, "the restored sweep to go on")
    assert 0 < kept <= stack.client.status(sweep).runs.done < 48
    assert stack.finish(sweep) == undisturbed


def test_it_scales_from_one_worker_to_three_in_mid_sweep(stack, undisturbed):
    stack.scale(1)
    sweep = stack.submit(hold_after=20)
    stack.scale(3)
    stack.until(lambda: all(map(stack.runs_on, stack.containers("worker"))), "three busy workers")
    stack.until(lambda: stack.prometheus.value('up{job="evalmill-worker"}') == 3, "three targets")
    assert stack.finish(sweep) == undisturbed
    assert len(stack.model.requests) == attempts_in(undisturbed)


def test_an_endpoints_file_that_an_editor_replaced_is_reloaded(running):
    path = running.checkout.folder / "config/endpoints.toml"
    before = path.read_text()
    spare = '[[endpoint]]\nname = "spare"\nurls = ["http://127.0.0.1:9/v1"]\n'
    for text, change in ((before + spare, "added"), (before, "removed")):
        (edited := path.with_suffix(".new")).write_text(text)
        shutil.copymode(path, edited)
        edited.replace(path)
        assert running.command("reload")[change] == ["spare"]


def test_the_read_token_reads_and_no_more(running):
    settings = running.checkout.settings
    url = f"http://127.0.0.1:{settings['API_PORT']}"
    with Client(url, settings["EVALMILL_READ_TOKEN"]) as reader:
        assert {each.id for each in reader.sweeps()} == {s.id for s in running.client.sweeps()}
        with pytest.raises(EvalmillError, match="read-only"):
            reader.reload()


def test_the_logs_are_json_with_the_sweep_and_without_the_secrets(stack):
    log = stack.logs("--no-log-prefix", "scheduler")
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert {each.id for each in stack.client.sweeps()} == {
        e["sweep"] for e in lines if "sweep" in e
    }
    everything = stack.logs()
    for name in ("EVALMILL_TOKEN", "REDIS_PASSWORD", "VLLM_API_KEY"):
        assert stack.checkout.settings[name] not in everything
