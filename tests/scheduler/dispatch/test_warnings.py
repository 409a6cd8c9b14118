from evalmill.analysis import report
from evalmill_scheduler.http.metrics import scheduler_registry
from evalmill_scheduler.protocol.messages import Finished
from tests.support.made_replies import answered, cut_off, run_of
from tests.support.memory_cluster import LEASE, MODEL

SWEEP = f'benchmark = "toy"\nsamples = 10\n{MODEL}temperature = 1.0\n'


def finish(cluster, worker, attempt, runs):
    for _ in range(runs):
        worker.take()
        ticket = next(iter(worker.held.values()))
        run = run_of(ticket.run.split(":")[1], ticket.sample, attempt)
        worker.send(Finished(ticket.id, run))
        cluster.run()


def counts(cluster):
    (cell,) = cluster.status("a").cells
    assert list(map(dict, cell.warnings)) == report(cluster.path("a"))["cells"][0]["warnings"]
    families = {each.name: each for each in scheduler_registry(cluster.scheduler).collect()}
    gauges = {s.labels["code"]: s.value for s in families["evalmill_sweep_warnings"].samples}
    found = {each.code: each.count for each in cell.warnings}
    assert (len(gauges), {code: n for code, n in gauges.items() if n}) == (9, found)
    return found


def test_status_and_metrics_have_the_reports_warnings_early_and_after_a_restart(cluster):
    cluster.submit("a", problems=100, text=SWEEP)
    worker, attempt = cluster.join(), cut_off("x" * 99)
    finish(cluster, worker, attempt, 2)
    assert counts(cluster) == {}
    finish(cluster, worker, attempt, 13)
    assert counts(cluster) == {"truncated": 15}
    cluster.restart()
    assert counts(cluster) == {"truncated": 15}
    cluster.kill(worker)
    finish(cluster, cluster.join(), attempt, 15)
    assert counts(cluster).keys() == {"truncated", "identical_samples"}


def test_a_run_that_is_graded_again_counts_once_and_as_it_is_now(cluster):
    sweep = cluster.submit("a", problems=2, text=SWEEP)
    old = cluster.join()
    reason = "f() raised ModuleNotFoundError: No module named 'pandas'"
    lacking = answered("import pandas", "runtime_error", reason=reason)
    finish(cluster, old, lacking, 3)
    assert counts(cluster) == {"missing_package": 3}
    cluster.kill(old)
    new = cluster.join(fingerprints={"python": "two"})
    cluster.run(LEASE)
    sweep.resume(sweep.setup.budget)
    cluster.run()
    assert counts(cluster) == {}
    finish(cluster, new, lacking, 1)
    finish(cluster, new, answered("import pandas"), 19)
    assert counts(cluster) == {"missing_package": 1}
