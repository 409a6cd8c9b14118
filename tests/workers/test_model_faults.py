from collections import Counter

import pytest

from evalmill.sweepfile import SweepReader
from tests.support.cluster import free_port, until
from tests.support.scripted_model import (
    Abort,
    Answer,
    BrokenJson,
    CutOff,
    Drop,
    Hang,
    NullContent,
    Overflow,
    Redirect,
    ScriptedModel,
    Status,
)
from tests.support.seeded_model import attempts_in, outcomes, seeded_script, sweep_toml
from tests.workers.conftest import AT_ONCE

pytestmark = pytest.mark.slow


def start(cluster, model, workers=1, samples=4, **limits):
    cluster.register(model.url, **limits)
    cluster.start(workers)
    return cluster.client.submit(sweep_toml(cluster.folder, "gpu", samples=samples)).id


def test_every_transport_fault_is_a_retry_and_no_attempt(cluster, undisturbed):
    faults = [Status(429), Status(500), Status(503), BrokenJson(), Abort(), Abort("error")]
    faults += [Drop(), Drop(midway=True), Hang(), Answer(None, None, (0, 0))]
    faults += [Abort("content_filter"), Answer("def other(): ...", model="another")]
    script = seeded_script()

    def flaky(request):
        return script(request) if request.repeat else faults[request.seed % len(faults)]

    with ScriptedModel(flaky) as model:
        path = cluster.finish(start(cluster, model, timeout_seconds=3))
    assert outcomes(path) == undisturbed
    assert len({request.seed % len(faults) for request in model.requests}) == len(faults)
    with SweepReader(path) as reader:
        runs = list(reader.runs(reader.cells()[0]))
    retries = [attempt.reply.transport_retries for run in runs for attempt in run.attempts]
    assert min(retries) == 1
    assert model.count == attempts_in(undisturbed) + sum(retries)


def test_runs_wait_while_the_server_is_away(sweep):
    sweep.begin(retries=1)
    sweep.model.stop()
    assert "gpu" in sweep.wait_for_obstacle("server_down").detail
    sweep.model.start()
    sweep.ends_undisturbed(repeats=AT_ONCE)


def test_runs_fail_after_the_outage_time_and_rerun_from_their_checkpoints(sweep, cluster):
    sweep.begin(outage_seconds=1)
    sweep.model.stop()
    status = sweep.wait(lambda status: status.state == "finished")
    (group,) = status.failures
    assert (group.cause, group.runs) == ("server_down", 48 - status.runs.done)
    shown = cluster.command("status", sweep.id)
    assert shown.returncode == 3
    assert f"evalmill rerun {sweep.id}" in shown.stdout

    sweep.model.start()
    sweep.dam.open()
    shard = next(each for each in status.shards if each.runs.failed)
    assert cluster.client.rerun(sweep.id, [shard.number]).runs == shard.runs.failed
    after = sweep.wait(lambda status: status.state == "finished")
    assert after.runs.failed == group.runs - shard.runs.failed > 0
    assert cluster.command("rerun", sweep.id, "--watch").returncode == 0
    sweep.ends_undisturbed(repeats=AT_ONCE)


def test_the_sweep_pauses_if_the_server_comes_back_with_another_model(sweep, cluster):
    sweep.begin()
    sweep.model.stop()
    sweep.model.models = "another"
    sweep.model.start()
    assert "another" in sweep.wait_for_obstacle("model_changed").detail
    assert sweep.wait(lambda status: not status.runs.running).runs.failed == 0
    sweep.model.models = "scripted"
    cluster.client.resume(sweep.id)
    sweep.ends_undisturbed(repeats=AT_ONCE)


def test_a_spent_quota_pauses_the_sweep_and_fails_no_run(sweep, cluster):
    sweep.begin()
    script, sweep.dam.script = sweep.dam.script, lambda _: Status(402, message="No credit.")
    sweep.dam.open()
    assert "No credit" in sweep.wait_for_obstacle("quota").detail
    assert sweep.wait(lambda status: not status.runs.running).runs.failed == 0
    refused, sweep.dam.script = len(sweep.dam.answered) - len(sweep.recorded), script
    cluster.client.resume(sweep.id)
    sweep.ends_undisturbed(repeats=refused)


def test_runs_wait_for_a_server_with_no_list_of_models_too(sweep):
    sweep.model.models, sweep.model.takes_trials = None, True
    sweep.begin(retries=1, dialect="vllm")
    sweep.model.stop()
    sweep.wait_for_obstacle("server_down")
    sweep.model.start()
    sweep.ends_undisturbed(repeats=AT_ONCE)


def test_repairs_are_made_in_the_room_that_is_left(cluster, undisturbed):
    script = seeded_script()

    def tight(request):
        if "did not pass" in request.prompt and request.body["max_tokens"] > 500:
            words = "This model's maximum context length is 1000 tokens (500 in the messages)."
            return Status(400, message=words)
        return script(request)

    with ScriptedModel(tight) as model:
        assert outcomes(cluster.finish(start(cluster, model))) == undisturbed
    assert {request.body["max_tokens"] for request in model.requests} == {768, 499}


def test_a_replica_that_dies_leaves_its_work_to_the_other(cluster, undisturbed):
    with ScriptedModel(seeded_script()) as good, ScriptedModel(Hang(), port=free_port()) as dying:
        # Of two replicas that are as busy, the first is asked.
        cluster.register(dying.url, good.url, max_concurrent=4, outage_seconds=0.1)
        cluster.start()
        sweep = cluster.client.submit(sweep_toml(cluster.folder, "gpu", samples=4)).id
        until(lambda: dying.in_flight, "a request at the one that hangs")
        dying.stop()
        assert outcomes(cluster.finish(sweep)) == undisturbed


def test_each_kind_of_reply_gets_its_outcome(cluster):
    script, asked = seeded_script(), Counter()

    with ScriptedModel("unused") as elsewhere:
        by_problem = {
            "rectangle_perimeter": [NullContent()] * 3,
            "sum_of_squares": [CutOff("```python\ndef sum_of_squares(numbers):\n    return (")] * 3,
        }
        names = [name for name in _entry_points() if name not in by_problem]
        by_problem |= {
            names[0]: ["def other(): ...", *[Overflow()] * 20],
            names[1]: [Overflow()],
            names[2]: [Status(400)],
            names[3]: [Redirect(f"{elsewhere.url}/chat/completions")],
            names[4]: [Status(500)] * 2,
            names[5]: [Abort("content_filter")] * 2,
            names[6]: [Answer("def other(): ...", model="another")] * 2,
        }

        def scripted(request):
            for name, replies in by_problem.items():
                if f"def {name}(" in request.prompt:
                    asked[name] += 1
                    return replies[asked[name] - 1]
            return script(request)

        with ScriptedModel(scripted) as model:
            path = cluster.finish(start(cluster, model, samples=1, retries=1))
    with SweepReader(path) as reader:
        (cell,) = reader.cells()
        runs = {run.problem: run for run in reader.runs(cell)}
        failures = {failure.problem: failure.cause for failure in reader.failures(cell)}
    assert [a.grade.kind for a in runs["Starter/0"].attempts] == ["no_code"] * 3
    assert [a.grade.kind for a in runs["Starter/1"].attempts] == ["truncated"] * 3
    overflowed = runs["Starter/2"]
    assert (len(overflowed.attempts), overflowed.degraded) == (1, True)
    assert overflowed.stop_reason == "context_overflow"
    assert failures == {
        "Starter/3": "context_overflow",
        "Starter/4": "refused",
        "Starter/5": "refused",
        "Starter/6": "retries_exhausted",
        "Starter/7": "withheld",
        "Starter/8": "other_model",
    }
    assert failures.keys().isdisjoint(runs)
    assert elsewhere.count == 0


def _entry_points():
    from evalmill.benchmarks import load_benchmark

    return [problem.entry_point for problem in load_benchmark("starter").problems]
