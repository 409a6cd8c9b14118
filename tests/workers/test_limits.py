import asyncio
import time

import pytest

from evalmill.settings import SweepBudget
from tests.support.cluster import until
from tests.support.scripted_model import Answer, Hang, ScriptedModel, Status
from tests.support.seeded_model import attempts_in, outcomes, seeded_script, sweep_toml
from tests.workers.conftest import AT_ONCE

pytestmark = pytest.mark.slow


def submit(cluster, endpoint="gpu", **sweep):
    return cluster.client.submit(sweep_toml(cluster.folder, endpoint, **{"samples": 4, **sweep})).id


def test_the_limit_on_concurrent_requests_holds_across_workers(cluster, undisturbed):
    with ScriptedModel(seeded_script(), delay=0.2) as model:
        cluster.register(model.url, max_concurrent=5)
        cluster.start(2, "--runs", 8)
        sweep = submit(cluster)
        cluster.wait(sweep, lambda status: all(worker.runs for worker in status.workers))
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
    script, holding = seeded_script(), False

    async def crowded(request):
        if holding:
            return Hang()
        if model.in_flight > 8:
            return Status(429)
        await asyncio.sleep(0.1)
        return script(request)

    def limit():
        return int(float(cluster.store.hget("evalmill:limiter:gpu", "pace").split()[0]))

    with ScriptedModel(crowded) as model:
        cluster.register(model.url, max_concurrent=200)
        cluster.start()
        assert len(outcomes(cluster.finish(submit(cluster, samples=16)))) == 12 * 16
        holding = True
        submit(cluster, samples=15)
        until(lambda: model.in_flight >= limit(), "the next sweep's requests")
        time.sleep(0.5)
        assert model.in_flight == limit() < 100


def test_a_small_sweep_is_not_stuck_behind_a_large_one(cluster):
    with ScriptedModel(seeded_script(), delay=0.05) as model:
        cluster.register(model.url, max_concurrent=4)
        cluster.start(1, "--runs", 8)
        large = submit(cluster, name="large", samples=80_000)
        cluster.wait(large, lambda status: status.runs.done)
        before = cluster.client.status(large).runs.done
        cluster.finish(submit(cluster, name="small", samples=2, top="seed = 1"))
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
    with ScriptedModel(lambda r: Answer(script(r), usage=(60, 40)), delay=0.02) as model:
        cluster.register(model.url, max_concurrent=AT_ONCE)
        cluster.start(2, "--runs", 16)
        prices = "prices = { prompt = 1, completion = 1 }"
        sweep = submit(cluster, model=prices, more=f"[budget]\n{limit} = {amount}")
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
    with ScriptedModel(seeded_script(), delay=0.02) as model:
        cluster.register(model.url)
        cluster.start(2, "--runs", 16)
        found = outcomes(cluster.finish(submit(cluster, harness="max_attempts = [1, 2, 3]")))
    first = [request.seed for request in model.requests if "ValueError" not in request.prompt]
    assert len(found) == 3 * 48
    assert len(first) == len(set(first)) == 48
    assert model.count == attempts_in(found) - 2 * 48


def test_queuing_for_a_sandbox_does_not_use_up_a_runs_seconds(cluster):
    def slow_and_wrong(request):
        return f"import time\ntime.sleep(0.25)\nraise ValueError({request.seed})"

    with ScriptedModel(
        lambda r: f"def rectangle_perimeter(a, b): ...\n{slow_and_wrong(r)}"
    ) as model:
        cluster.register(model.url)
        cluster.start(1, "--jobs", 1, "--runs", 64)
        harness, grading = "max_attempts = 2\nbudget = { seconds = 4 }", "[grading]\nas_is = true"
        sweep = submit(cluster, samples=24, top="limit = 1", harness=harness, more=grading)
        found = outcomes(cluster.finish(sweep))
    assert [len(outcome[-1]) for outcome in found.values()] == [2] * 24
