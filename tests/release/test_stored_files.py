"""What commit 954350d stored opens with the same figures, and goes on."""

import json
from collections import Counter

import pytest

from evalmill import ReviewNeeded, pending_reviews
from evalmill.benchmarks import load_benchmark
from tests.release import stored
from tests.release.recording import TASK, Script, reviewed_harness, write_sweep_toml
from tests.support import in_process
from tests.support.cluster import Cluster, evalmill
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel

CLUSTERS = f"data/{stored.ON_A_CLUSTER}"


def as_far_as(known, value):
    """`value` without the keys that were added since `known` was printed."""
    if isinstance(known, dict) and isinstance(value, dict):
        return {key: as_far_as(known[key], value[key]) for key in known if key in value}
    if isinstance(known, list) and isinstance(value, list) and len(known) == len(value):
        return [as_far_as(*pair) for pair in zip(known, value, strict=True)]
    return value


def exported(path):
    return [json.loads(line) for line in in_process.evalmill("export", path).stdout.splitlines()]


def assert_went_on(name, path, script):
    """It ends as the release's undisturbed sweep did, and asked for just the missing replies."""
    whole = stored.printed("finished")
    asked = Counter(stored.printed(name)["answered"]) + Counter(script.answered)
    assert asked == Counter(whole["answered"])
    untimed = [{key: row[key] for key in row if key != "seconds"} for row in whole["export"]]
    assert as_far_as(untimed, exported(path)) == untimed


@pytest.mark.parametrize("name", ["finished", "half-done", CLUSTERS])
def test_a_sweep_file_gives_the_same_figures_and_is_left_as_it_is(name, tmp_path):
    path, then = stored.sweep_file(name, tmp_path), stored.printed(name)
    before = path.read_bytes()
    assert as_far_as(then["report"], in_process.report_json(path)) == then["report"]
    assert as_far_as(then["export"], exported(path)) == then["export"]
    assert "Attempt 1" in in_process.evalmill("show", path, then["export"][0]["task_id"]).stdout
    in_process.evalmill("report", path, "--html", tmp_path / "page.html")
    assert path.read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["finished", "half-done"])
def test_the_same_run_goes_on_without_repeating_a_reply(name, tmp_path):
    need_program("bwrap")
    path = stored.sweep_file(name, tmp_path)
    with ScriptedModel(script := Script()) as model:
        toml = write_sweep_toml(tmp_path, model.url)
        done = evalmill("run", toml, "--out", path, "--sandbox", "local")
    assert done.returncode == 0, done.stderr
    assert_went_on(name, path, script)


@pytest.mark.slow
def test_a_scheduler_goes_on_from_its_data_folder(tmp_path):
    need_program("bwrap")
    with ScriptedModel(script := Script()) as model, Cluster(tmp_path) as cluster:
        stored.data_folder(cluster.data)
        cluster.register(model.url)
        receipt = cluster.start(workers=0).client.submit(write_sweep_toml(tmp_path))
        assert (receipt.id, receipt.new) == (stored.ON_A_CLUSTER, False)
        then = stored.printed(CLUSTERS)["report"]["cells"]
        now = cluster.client.status(receipt.id).cells
        assert [cell.runs.done for cell in now] == [cell["runs"]["done"] for cell in then]
        assert [cell.harness_pass_rate for cell in now] == pytest.approx(
            [cell["harness"]["plus"]["pass@1"]["mean"] for cell in then]
        )
        cluster.start_worker()
        assert_went_on(CLUSTERS, cluster.finish(receipt.id), script)


@pytest.mark.slow
def test_a_stored_sweep_is_graded_again_alike(tmp_path):
    need_program("bwrap")
    path, out = stored.sweep_file("finished", tmp_path), tmp_path / "again.db"
    done = evalmill("grade", path, "--out", out, "--sandbox", "local")
    assert done.returncode == 0, done.stderr
    then = stored.printed("finished")["export"]
    assert as_far_as(then, exported(out)) == then


def test_a_checkpoint_still_waits_and_goes_on_without_repeating_a_call(tmp_path):
    path, calls = stored.waiting_checkpoint(tmp_path), []
    with pytest.raises(ReviewNeeded):
        reviewed_harness(calls).run_sync(TASK, seed=5, checkpoint=path)
    (review,) = pending_reviews(path)
    assert [attempt.output for attempt in review.attempts] == ["guess 1", "guess 2"]
    in_process.evalmill("review", path, "--retry", "Use digits.")
    result = reviewed_harness(calls).run_sync(TASK, seed=5, checkpoint=path)
    assert (result.output, result.usage.tokens, calls) == ("42", 27, [3])


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("starter", "780bb3f6fb694f5f24731dde79e324137c6b7e04787f445613271964edd14ad8"),
        ("humaneval+", "432d2327610edf3f591bdccdf8bf97d70c9baeacf3f1ffb856295cf1aa185251"),
        ("mbpp+", "d1b296c52d3742830f0c3e6559fe607f8045f45d9f4e698e1703543edf18ebca"),
    ],
)
def test_every_problem_keeps_its_digest(name, digest, request):
    """A benchmark's digest is the hash of its problems'."""
    if name != "starter":
        request.getfixturevalue("datasets")
    assert load_benchmark(name).digest == digest
