import time

import pytest

from evalmill.settings import SweepBudget
from tests.support.cluster import until, with_sitecustomize
from tests.support.held_model import Held
from tests.support.scripted_model import Answer, Hang, ScriptedModel, Status
from tests.support.seeded_model import attempts_in, outcomes, seeded_script, sweep_toml
from tests.workers.conftest import AT_ONCE

pytestmark = pytest.mark.slow


def submit(cluster, endpoint="gpu", **sweep):
    return cluster.client.submit(sweep_toml(cluster.folder, endpoint, **{"samples": 4, **sweep})).id


def in_flight_when_full(cluster, model, workers):
    """Waits until the limiter has turned each worker away, and all that it let in have arrived."""

    def full():
        fields = cluster.store.hgetall("evalmill:limiter:gpu")
        reports = [value.split() for name, value in fields.items() if name.startswith(b"worker:")]
        refused = sum(int(wanted) > 0 for _, wanted, *_ in reports)
        let_in, arrived = sum(int(held) for held, *_ in reports), model.in_flight
        return refused == workers and arrived >= let_in and arrived

    return until(full, "the limiter to be full")


def test_the_limit_on_concurrent_requests_holds_across_workers(cluster, undisturbed):
    with ScriptedModel(held := Held(seeded_script())) as model:
        held.hold()
        cluster.register(model.url, max_concurrent=5)
        cluster.start(2, "--runs", 8)
        sweep = submit(cluster)
        for answered in range(5, 45, 5):
            assert in_flight_when_full(cluster, model, workers=2) == 5
            held.hold(after=5)
            cluster.wait(sweep, lambda status, wanted=answered: status.spend.attempts == wanted)
        held.release()
        assert outcomes(cluster.finish(sweep)) == undisturbed
    assert model.peak == 5


def test_the_limit_on_requests_a_minute_holds_across_workers(cluster):
    with ScriptedModel(seeded_script()) as model:
        cluster.register(model.url, requests_per_minute=600)
        cluster.start(2, "--runs", 8)
        began = time.time()
        cluster.finish(submit(cluster, samples=2))
    assert model.count > 30
    for earlier, request in enumerate(model.requests):
        assert earlier <= 10 * (request.time - began) + 1


def test_concurrency_backs_off_when_the_server_pushes_back(cluster):
    held, crowded = Held(seeded_script()), True

    def script(request):
        return Status(429) if crowded and model.in_flight > 8 else held(request)

    def limit():
        pace = cluster.store.hget("evalmill:limiter:gpu", "pace")
        return int(float(pace.split()[0])) if pace else 200

    with ScriptedModel(script) as model:
        cluster.register(model.url, max_concurrent=200)
        cluster.start(1, "--runs", 128)
        held.hold()
        sweep = submit(cluster, samples=16)
        until(lambda: limit() < 50, "the limit to be cut")
        held.release()
        assert len(outcomes(cluster.finish(sweep))) == 12 * 16
        held.hold()
        crowded = False
        submit(cluster, samples=15)
        assert in_flight_when_full(cluster, model, workers=1) == limit() < 100


def test_a_small_sweep_is_not_stuck_behind_a_large_one(cluster):
    seeded, of_small = seeded_script(), []

    def script(request):
        """The large sweep stops with the small one's last reply, to be counted as it stood then."""
        if request.body["max_tokens"] == 999:
            of_small.append(request)
            if len(of_small) == 24:
                held.hold()
        return seeded(request)

    with ScriptedModel(held := Held(script)) as model:
        cluster.register(model.url, max_concurrent=4)
        cluster.start(1, "--runs", 8)
        held.hold(after=20)
        large = submit(cluster, name="large", samples=80_000)
        before = cluster.wait(large, lambda s: s.spend.attempts == 20 and s.runs.done).runs.done
        once = {"model": "max_tokens = 999", "harness": "max_attempts = 1"}
        small = submit(cluster, name="small", samples=2, top="seed = 1", **once)
        held.release()
        cluster.finish(small)
        status = cluster.client.status(large)
    assert status.runs.total == 960_000
    assert 5 < status.runs.done - before < 200
    assert status.runs.running <= 16


def test_a_server_that_hangs_leaves_room_for_other_sweeps(cluster, undisturbed):
    with ScriptedModel(Hang()) as stuck, ScriptedModel(seeded_script()) as model:
        cluster.register(stuck.url, name="stuck", max_concurrent=4)
        cluster.register(model.url)
        cluster.start(1, "--runs", 32)
        hanging = submit(cluster, "stuck", name="hanging", samples=100)
        until(lambda: stuck.in_flight == 4)
        assert outcomes(cluster.finish(submit(cluster))) == undisturbed
        assert cluster.client.status(hanging).runs.done == 0


def test_pause_keeps_the_replies_on_their_way_and_asks_for_no_more(sweep, cluster):
    sweep.begin()
    assert cluster.command("pause", sweep.id).returncode == 0
    sweep.wait(lambda status: status.runs.running == AT_ONCE, "waiting runs to be handed back")
    sweep.dam.open()
    status = sweep.wait(lambda status: not status.runs.running)
    assert status.spend.attempts == sweep.model.count == len(sweep.recorded) + AT_ONCE
    assert cluster.command("status", sweep.id).returncode == 4
    assert cluster.command("resume", sweep.id).returncode == 0
    sweep.ends_undisturbed(repeats=0)


def test_cancel_is_final_and_keeps_what_is_finished(sweep, cluster):
    sweep.begin()
    during = outcomes(cluster.download(sweep.id))
    assert cluster.command("cancel", sweep.id).returncode == 0
    sweep.dam.open()
    status = sweep.wait(lambda status: not status.runs.running)
    kept = outcomes(cluster.download(sweep.id))
    assert 0 < len(during) <= len(kept) == status.runs.done < 48
    assert all(sweep.expected[run] == outcome for run, outcome in (*during.items(), *kept.items()))
    refused = cluster.command("resume", sweep.id)
    assert (refused.returncode, "is cancelled" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    ("limit", "amount"), [("attempts", 20), ("tokens", 2000), ("dollars", 0.002)]
)
def test_a_sweep_pauses_at_its_budget_and_resumes_when_it_is_raised(cluster, limit, amount):
    script = seeded_script()
    with ScriptedModel(held := Held(lambda r: Answer(script(r), usage=(60, 40)))) as model:
        held.hold(after=19)
        cluster.register(model.url, max_concurrent=AT_ONCE)
        cluster.start(2, "--runs", 16)
        prices = "prices = { prompt = 1, completion = 1 }"
        sweep = submit(cluster, model=prices, more=f"[budget]\n{limit} = {amount}")
        # The worst case: the reply that reaches the limit has all the others in flight beside it.
        cluster.wait(sweep, lambda s: s.spend.attempts == 19 and model.in_flight == AT_ONCE)
        held.release()
        status = cluster.wait(sweep, lambda s: s.state == "paused" and not s.runs.running)
        assert status.obstacles[0].cause == "budget"
        assert 20 <= model.count == status.spend.attempts <= 21 + AT_ONCE
        assert "Raise the limit" in cluster.command("resume", sweep).stderr
        cluster.client.resume(sweep, SweepBudget(**{limit: amount * 100}))
        assert attempts_in(outcomes(cluster.finish(sweep))) == model.count


def test_usage_that_is_not_reported_is_unknown_and_stops_a_token_budget(cluster):
    script = seeded_script()
    with ScriptedModel(lambda request: Answer(script(request), usage=False)) as model:
        cluster.register(model.url, max_concurrent=2)
        cluster.start()
        sweep = submit(cluster, more="[budget]\ntokens = 1000000")
        status = cluster.wait(sweep, lambda status: status.state == "paused")
        assert status.spend.completion_tokens is None
        assert "does not report" in status.obstacles[0].detail
        assert cluster.command("resume", sweep, "--budget", "tokens=none").returncode == 0
        cluster.finish(sweep)
    assert "unknown prompt" in cluster.command("status", sweep).stdout


def test_cells_that_differ_in_their_harness_share_a_first_generation(cluster):
    with ScriptedModel(held := Held(seeded_script())) as model:
        held.hold()
        cluster.register(model.url)
        cluster.start(2, "--runs", 16)
        sweep = submit(cluster, harness="max_attempts = [1, 2, 3]")
        until(lambda: model.in_flight == 2 * 16, "both workers to be full")
        held.release()
        found = outcomes(cluster.finish(sweep))
    first = [request.seed for request in model.requests if "ValueError" not in request.prompt]
    assert len(found) == 3 * 48
    assert len(first) == len(set(first)) == 48
    assert model.count == attempts_in(found) - 2 * 48


# The first 24 programs queue until all are there, and then an hour passes.
AN_HOURS_QUEUE = """
    import asyncio, time
    real_clock, skipped = time.perf_counter, 0
    time.perf_counter = lambda: real_clock() + skipped

    from evalmill.timing import Timer
    from evalmill_sandbox.pool import Sandbox
    real_run, queued, over = Sandbox.run, [], asyncio.Event()

    async def run(self, job, on_records):
        global skipped
        if job.role == "candidate":
            queued.append(job)
            if len(queued) == 24:
                timer, skipped = Timer(), 3600
                assert timer.seconds >= 3600, "runs are timed by another clock"
                over.set()
            await over.wait()
        return await real_run(self, job, on_records)
    Sandbox.run = run
"""


def test_queuing_for_a_sandbox_does_not_use_up_a_runs_seconds(cluster, tmp_path):
    cluster.env |= with_sitecustomize(tmp_path / "site", AN_HOURS_QUEUE)
    with ScriptedModel(lambda r: f"def rectangle_perimeter(a, b): return {r.seed}") as model:
        cluster.register(model.url)
        cluster.start(1, "--jobs", 1, "--runs", 64)
        harness = "max_attempts = 2\nbudget = { seconds = 600 }"
        sweep = submit(cluster, samples=24, top="limit = 1", harness=harness)
        found = outcomes(cluster.finish(sweep))
    assert [len(outcome[-1]) for outcome in found.values()] == [2] * 24
    assert {outcome[2] for outcome in found.values()} == {"attempts"}
