"""Runs wait for their environment, and go only to workers that have the cluster's."""

from dataclasses import replace

from tests.support.memory_cluster import LEASE, MODEL

NEEDS_PYTEST = f'benchmark = {{ name = "toy", environment = "pytest" }}\n{MODEL}'


def tell(worker, **changes):
    worker.heartbeat = replace(worker.heartbeat, **changes)


def built(worker, fingerprint="uno"):
    tell(worker, fingerprints={"python": "one", "pytest": fingerprint})


def failed(worker, why):
    tell(worker, unbuilt={"pytest": why}, build_round=worker.reply.build_round)


def test_a_sweep_waits_for_its_build_and_others_go_on(cluster):
    cluster.submit("slow", text=NEEDS_PYTEST)
    cluster.submit("plain")
    worker = cluster.join(building="Installing pytest.")
    assert worker.reply.environments == {"pytest": "", "python": "one"}
    assert {ticket.sweep for ticket in cluster.finish("plain", worker)} == {"plain"}
    cluster.run(3 * LEASE)
    status = cluster.status("slow")
    (obstacle,) = status.obstacles
    assert (obstacle.cause, status.runs.running) == ("building_environment", 0)
    assert "Installing pytest." in obstacle.detail
    assert status.spend.seconds == 0

    built(worker)
    assert {ticket.fingerprint for ticket in cluster.finish("slow", worker)} == {"uno"}
    assert cluster.stored("slow")[0].versions["sandbox pytest"] == "uno"


def test_the_window_is_that_of_the_workers_that_have_it(cluster):
    cluster.submit("a", problems=200, text=NEEDS_PYTEST)
    able, odd, unable = (cluster.join(capacity=n) for n in (4, 50, 50))
    built(able)
    cluster.run()
    built(odd, "dos")
    failed(unable, "No disk.")
    cluster.run(2)
    assert (odd.reply.refusal, odd.reply.environments) == ("", {"pytest": "uno"})
    assert (cluster.status("a").runs.running, cluster.causes("a")) == (4 + 8, [])


def test_a_build_that_fails_everywhere_pauses_the_sweep_until_it_is_resumed(cluster):
    sweep = cluster.submit("a", text=NEEDS_PYTEST)
    first, second = cluster.join(), cluster.join()
    failed(first, "No disk.")
    cluster.run()
    assert cluster.causes("a") == ["building_environment"]
    failed(second, "No disk.")
    cluster.run()
    status = cluster.status("a")
    (obstacle,) = status.obstacles
    assert (status.state, obstacle.cause, status.runs.failed) == ("paused", "environment_failed", 0)
    assert "No disk." in obstacle.detail

    sweep.resume(sweep.setup.budget)
    cluster.run()
    assert cluster.causes("a") == ["building_environment"], "the old failures count no more"
    built(second)
    assert len(cluster.finish("a", second)) == 4


def test_queued_runs_come_back_when_their_only_worker_dies(cluster):
    cluster.submit("a", problems=40, text=NEEDS_PYTEST)
    able, _ = cluster.join(), cluster.join()
    built(able)
    cluster.run()
    assert cluster.status("a").runs.running
    cluster.kill(able)
    assert (cluster.status("a").runs.running, cluster.link.tickets) == (0, {})


def test_after_a_restart_the_sandbox_that_the_sweep_had_is_awaited(cluster):
    cluster.submit("a", problems=40, text=NEEDS_PYTEST)
    built(old := cluster.join())
    cluster.run()
    old.work()
    cluster.kill(old)
    cluster.restart()
    quick, slow = cluster.join(), cluster.join()
    assert slow.reply is not None
    built(quick, "dos")
    cluster.run()
    assert cluster.causes("a") == ["building_environment"]
    built(slow)
    assert {ticket.fingerprint for ticket in cluster.finish("a", slow)} == {"uno"}
