import re
from dataclasses import replace

import pytest

from evalmill.analysis.leaderboard import CellScores, read_scores
from evalmill.settings import GradingSettings
from evalmill.sweepfile.records import Stop
from evalmill_cli.tracking.curves import in_one_run
from evalmill_cli.tracking.names import benchmark_slug, curve_name
from evalmill_cli.tracking.points import curves_of
from evalmill_cli.tracking.secrets import without_secrets
from tests.support.checkpoints import checkpoint_cell, save_checkpoint, solving
from tests.support.in_process import report_json
from tests.support.made_sweeps import HOSTILE, make_info, save

TABLE = solving(2, 4)


def scores(step=1000, table=TABLE, *more, source="a.db", **fields):
    return CellScores.of(source, make_info(), checkpoint_cell(step, table, *more, **fields), [])


def curves(*cells):
    return curves_of(cells, pytest.fail)


def test_the_figures_and_warnings_are_the_reports(tmp_path):
    path = save(tmp_path / "a.db", checkpoint_cell(1000, ["P w", "t t", "P P", "t w"] * 5))
    ((point,),) = (each.points for each in curves(*read_scores(path)))
    (cell,) = report_json(path)["cells"]
    expected = {"problems": 20, "warnings": len(cell["warnings"])}
    expected |= {f"warning_{each['code']}": each["count"] for each in cell["warnings"]}
    for name, figure in cell["harness"]["plus"].items():
        ends = {"": "mean", "_low": "low", "_high": "high"}
        expected |= {name.replace("@", "_at_") + end: figure[key] for end, key in ends.items()}
    assert (point.name, point.step, point.metrics) == ("humaneval_plus", 1000, expected)
    assert (expected["warning_truncated"], expected["pass_at_2"]) == (15, 0.5)
    assert "Raise max_tokens" in point.note


def test_the_average_is_the_leaderboards_and_names_its_benchmarks(tmp_path):
    path = save_checkpoint(tmp_path, 1000, 4, 12)
    average = curves(*read_scores(path))[0].points[-1]
    (entry,) = report_json(path)["leaderboard"]
    assert average.name == "average/humaneval_plus/mbpp_plus"
    assert list(average.metrics.values()) == [entry["average"], entry["low"], entry["high"]]


def test_a_stopped_or_incomplete_cell_has_a_note_and_no_score_or_average():
    stop = Stop("better", "shipped", "key", 0.5, 0.1, 0.8, 4)
    stopped, partial = scores(stops=(stop,)), scores(1000, ["P P", "P"], "mbpp+")
    first, second, third = curves(stopped, partial, scores(1000, TABLE, "starter"))[0].points
    assert (first.metrics, second.metrics, third.metrics["pass_at_1"]) == ({}, {}, 0.5)
    assert "surely better than shipped" in first.note
    assert "only 3 of its 4 runs" in second.note


@pytest.mark.parametrize(("failed", "score"), [(["T/19"], 1.0), (["T/19"] * 3, None), ([], None)])
def test_a_few_failed_runs_leave_no_gap_in_the_curve(failed, score):
    cell = replace(scores(1, [*["P P"] * 19, "P"]), failed=failed)
    (point,) = curves(cell)[0].points
    assert (point.metrics.get("pass_at_1"), point.note) == (score, "It has only 39 of its 40 runs.")


@pytest.mark.parametrize(
    ("name", "step", "curve"),
    [
        ("policy", 4000, "policy"),
        ("policy-4000", 4000, "policy"),
        ("policy-0", 0, "policy"),
        ("/runs/7/checkpoint-4000/", 4000, "runs/7"),
        ("grpo/global_step_0500/actor", 500, "grpo/actor"),
        ("step-4000", 4000, "checkpoints"),
        ("sft-epoch3", 3, "sft"),
        ("phi-3", 3, "phi-3"),
        ("llama-70b-step-700", 70, "llama-70b-step-700"),
    ],
)
def test_a_curve_is_named_for_the_model_without_its_step(name, step, curve):
    assert curve_name(scores(step, model={"name": name}).cell) == curve


def test_labels_and_revisions_share_a_curve_and_other_settings_do_not():
    def key(*arguments, **fields):
        return curves(scores(*arguments, **fields))[0].key

    same = [key(1000), key(2000, label="final"), key(3000, model={"revision": "abc"})]
    others = [key(model={"temperature": 0.8}), key(model={"name": "b"}), key(attempts=3)]
    others += [key(model={"system": "Be brief."}), key(None, label="a"), key(None, label="b")]
    assert (len(set(same)), len({*same, *others})) == (1, 7)


def test_a_prompt_or_a_request_body_is_not_sent():
    model = {"system": "Our private prompt", "extra_body": {"key": "hunter2"}}
    (curve,) = curves(scores(model=model))
    assert {"system", "extra_body", "temperature"} <= curve.settings.keys()
    assert not re.search("private|hunter2", curve.model_dump_json())


def test_names_are_valid_and_never_collide():
    names = ["a+", "a_plus", "a++", "a_plus+", "a b", "a_b", "a/b", "../a", "é", "è", HOSTILE]
    cells = [scores(1, TABLE, name) for name in [*names, "x" * 300, "x" * 301, "a+-fair"]]
    cells += [
        scores(1, TABLE, "a+", **fields)
        for fields in (
            {"grading": GradingSettings(rules="fair")},
            {"benchmark_options": {"release": "v5"}},
            {"benchmark_options": {"release": "v6"}},
            {"benchmark_size": 9},
            {"benchmark_size": 9, "problems": ("T/1", "T/2", "T/3", "T/4")},
        )
    ]
    slugs = [benchmark_slug(each) for each in cells]
    assert len(set(slugs)) == len(slugs)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,60}", each) for each in slugs)
    assert max(len(each.name) for each in curves(*cells)[0].points) < 120


def test_an_edited_benchmark_of_ones_own_starts_another_metric():
    def slugs(name, **fields):
        return {benchmark_slug(scores(1, TABLE, name, benchmark_digest=d, **fields)) for d in "aab"}

    assert len(slugs("sums")) == len(slugs("apps")) == 2
    releases = (scores(1, solving(1, n), "livecodebench", benchmark_digest="") for n in (4, 5))
    assert len(set(map(benchmark_slug, releases))) == 2
    assert slugs("apps", benchmark_origin="its makers' file") == {"apps"}


def test_of_two_sweeps_of_one_checkpoint_the_later_is_logged():
    cell, told = checkpoint_cell(1000, solving(3, 4)), []
    later = CellScores.of("b.db", replace(make_info(), created="2027"), cell, [])
    ((point,),) = (each.points for each in curves_of([later, scores()], told.append))
    assert point.metrics["pass_at_1"] == 0.75
    assert told[0].startswith("a.db: humaneval+ step-1000 is not logged, since b.db")


def test_in_the_users_run_only_curves_that_could_meet_are_kept_apart():
    def names(*cells):
        return [each.name for each in in_one_run(curves(*cells))]

    assert names(scores(1), scores(2, model={"name": "other"})) == ["humaneval_plus"] * 2
    assert len(set(names(scores(1), scores(1, model={"temperature": 1})))) == 2
    assert names(scores(None, label="a")) != names(scores(None, label="b"))


def test_secrets_are_taken_out_of_a_trackers_words():
    env = {"MLFLOW_TRACKING_URI": "postgresql://me:hun%40ter2@db/x", "WANDB_API_KEY": "k3y-k3y"}
    said = "No postgresql://me:hun%40ter2@db/x for hun@ter2, k3y-k3y or /api?token=t0ken at db"
    assert without_secrets(said, env) == "No postgresql://***@db/x for ***, *** or /api?*** at db"
