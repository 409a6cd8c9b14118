import json
import signal

import docker
import pytest

from evalmill.sweepfile import SweepReader
from evalmill_sandbox.boxes.owners import PID_LABEL
from tests.support.cluster import kill, until, with_sitecustomize
from tests.support.needs import need_docker
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import outcomes, seeded_script, sweep_toml
from tests.workers.conftest import AT_ONCE

pytestmark = pytest.mark.slow


def test_a_killed_workers_runs_restart_on_another(sweep, cluster):
    sweep.begin()
    cluster.start_worker()
    kill(cluster.workers[0])
    sweep.ends_undisturbed(repeats=AT_ONCE)
    lapses = [
        json.loads(line) for line in cluster.log("scheduler").splitlines() if "lapsed" in line
    ]
    assert lapses
    assert all(line["sweep"] == sweep.id and "Starter/" in line["run"] for line in lapses)


def test_a_terminated_worker_drains_and_wastes_no_reply(sweep, cluster):
    sweep.begin()
    cluster.workers[0].terminate()
    sweep.wait(lambda status: status.workers and status.workers[0].draining, "draining")
    sweep.dam.open()
    assert cluster.workers[0].wait(60) == 0
    assert sweep.model.count == len(sweep.recorded) + AT_ONCE
    sweep.wait_for_obstacle("no_workers")
    cluster.start_worker()
    sweep.ends_undisturbed(repeats=0)


def test_a_second_signal_ends_the_drain_and_hands_the_runs_back(sweep, cluster):
    sweep.begin()
    cluster.workers[0].terminate()
    sweep.wait(lambda status: status.workers and status.workers[0].draining, "draining")
    cluster.workers[0].terminate()
    assert cluster.workers[0].wait(60) == 0
    cluster.start_worker()
    sweep.ends_undisturbed(repeats=AT_ONCE)


def test_a_frozen_worker_comes_back_and_its_late_writes_are_refused(sweep, cluster):
    sweep.begin()
    frozen = cluster.workers[0]
    frozen.send_signal(signal.SIGSTOP)
    cluster.start_worker()
    until(lambda: sweep.dam.held == 2 * AT_ONCE, "the other worker to take over")
    sweep.dam.after += 2 * AT_ONCE
    until(lambda: len(sweep.dam.answered) == sweep.dam.after, "replies for both")
    frozen.send_signal(signal.SIGCONT)
    cluster.wait_for_workers(2)
    sweep.ends_undisturbed(repeats=AT_ONCE)
    assert frozen.poll() is None


def test_a_killed_sandbox_container_changes_no_verdict(sweep, cluster, tmp_path):
    need_docker()
    cluster.sandbox, cluster.env["EVALMILL_CACHE"] = "docker", str(tmp_path / "cache")
    sweep.begin()
    engine = docker.from_env()
    owner = {"label": f"{PID_LABEL}={cluster.workers[0].pid}"}
    its = engine.containers.list(filters=owner, ignore_removed=True)
    assert its
    # Programs are running, and the sweep cannot end before the last container is killed.
    sweep.dam.after += AT_ONCE
    for container in its:
        container.kill()
    engine.close()
    sweep.ends_undisturbed(repeats=0)


OTHER_VERSION = """
    import importlib.metadata as metadata
    real = metadata.version
    metadata.version = lambda name: "99.0" if name == "evalmill" else real(name)
"""
# Every box must differ alike: a pool refuses a later box that is unlike its first.
OTHER_SANDBOX = """
    from evalmill_sandbox.boxes.box import Box
    real = Box.start
    async def start(self):
        await real(self)
        self.fingerprint = "another"
    Box.start = start
"""


@pytest.mark.parametrize(("change", "told"), [(OTHER_VERSION, "99.0"), (OTHER_SANDBOX, "another")])
def test_a_worker_that_differs_is_refused(sweep, cluster, tmp_path, change, told):
    sweep.begin()
    odd = cluster.start_worker(env=with_sitecustomize(tmp_path / "site", change))
    assert odd.wait(60) == 1
    assert "The scheduler refused this worker" in cluster.log("worker")
    (refused,) = [worker for worker in cluster.client.status(sweep.id).workers if worker.refusal]
    assert told in refused.refusal
    sweep.ends_undisturbed(repeats=0)


def test_another_sandbox_pauses_a_sweep_and_resume_grades_its_replies_again(
    sweep, cluster, tmp_path
):
    sweep.begin()
    kill(cluster.workers[0])
    cluster.wait_for_workers(0)
    cluster.start_worker(env=with_sitecustomize(tmp_path / "site", OTHER_SANDBOX))
    assert "another" in sweep.wait_for_obstacle("sandbox_changed").detail
    assert cluster.client.resume(sweep.id).notes == []
    sweep.ends_undisturbed(repeats=AT_ONCE)
    assert "graded again, because the sandbox was" in cluster.command("status", sweep.id).stdout


def test_only_the_run_that_kills_its_worker_alone_is_blamed(cluster, undisturbed):
    script, poison = seeded_script(), "def sum_of_squares("

    def killing(request):
        if poison in request.prompt:
            kill(cluster.workers[-1])
        return script(request)

    with ScriptedModel(killing) as model:
        cluster.lease = 2.0
        cluster.register(model.url, max_concurrent=2)
        cluster.start()
        sweep = cluster.client.submit(sweep_toml(cluster.folder, "gpu", samples=1)).id

        def ended_or_died():
            running = cluster.client.status(sweep).state == "running"
            return "ended" if not running else cluster.workers[-1].poll() is not None

        while until(ended_or_died, "the end, or a worker's death") != "ended":
            cluster.start_worker(wait=False)
            assert len(cluster.workers) < 8
    path = cluster.download(sweep)
    with SweepReader(path) as reader:
        (failure,) = reader.failures(reader.cells()[0])
    assert (failure.problem, failure.cause) == ("Starter/1", "worker_lost")
    assert sum(poison in request.prompt for request in model.requests) >= 2
    others = {run: its for run, its in undisturbed.items() if run[2] == 0 and run[1] != "Starter/1"}
    assert outcomes(path) == others
