"""The JSON's figures, on sweeps small enough to work out by hand."""

import itertools
from dataclasses import replace

import pytest
from pytest import approx

from evalmill.analysis.as_json import summary_json
from evalmill.analysis.summary import summarise
from evalmill.reply import Usage
from evalmill.settings import HarnessSettings
from evalmill.sweepfile.records import FailedRun
from tests.support.in_process import report_json
from tests.support.made_sweeps import make_info, make_results, random_table, save

TABLE = ["P P P", "rP ww B", "sw tB wP"]


def figures(table, ks=(), **options):
    return summary_json(summarise(make_info(), [make_results(table, **options)], ks))["cells"][0]


def test_a_file_gives_baseline_harness_and_gain_with_errors_over_problems(tmp_path):
    (cell,) = report_json(save(tmp_path / "a.db", make_results(TABLE, attempts=2)))["cells"]
    assert (cell["runs"]["done"], cell["runs"]["failed"], cell["runs"]["degraded"]) == (9, 0, 2)
    for figure, mean, se in [
        (cell["baseline"]["plus"]["pass@1"], 1 / 3, 1 / 3),
        (cell["harness"]["plus"]["pass@1"], 5 / 9, 2 / 9),
        (cell["gain"]["plus"], 2 / 9, 1 / 9),
        (cell["baseline"]["base"]["pass@1"], 4 / 9, 7**0.5 / 9),
        (cell["harness"]["base"]["pass@1"], 7 / 9, 1 / 9),
        (cell["gain"]["base"], 1 / 3, 3**0.5 / 9),
    ]:
        assert (figure["mean"], figure["se"]) == approx((mean, se))
    assert (cell["gain"]["plus"]["won"], cell["gain"]["plus"]["lost"]) == (2, 0)
    assert cell["harness"]["plus"]["pass@2"]["mean"] == approx(7 / 9)


def test_the_control_keeps_what_the_visible_checks_accept_and_never_peeks():
    control = figures(["B P wP"], attempts=2)["resampling"]
    assert control["score"]["plus"]["mean"] == approx(1 / 2)
    assert control["score"]["base"]["mean"] == approx(1)
    assert control["gain"]["plus"]["mean"] == approx(2 / 3 - 1 / 2)
    assert control["tokens"] == approx({"resampling": 400 / 3, "repair": 400 / 3})


def test_the_control_uses_only_first_attempts():
    control = figures(["wP wP wP"], attempts=3)["resampling"]
    assert control["score"]["plus"]["mean"] == 0
    assert control["tokens"] == approx({"resampling": 300, "repair": 200})


def test_the_control_is_unavailable_with_fewer_samples_than_attempts():
    cell = figures(["wP P"] * 5, attempts=3)
    assert (cell["resampling"]["available"], cell["resampling"]["gain"]) == (False, None)
    assert cell["conclusion"].startswith("Whether repair beats asking again is unknown")


def test_where_repair_worked_and_what_it_cannot_reach():
    cell = figures(TABLE, attempts=2)
    wrong = cell["accepted_but_wrong"]["harness"]["plus"]
    assert (wrong["runs"], wrong["accepted"], wrong["rate"]["mean"]) == (2, 7, approx(2 / 9))
    assert [each["mean"] for each in cell["by_attempt"]["plus"]] == approx([1 / 3, 5 / 9])
    assert cell["repairs"] == {
        "wrong_answer": {"wrong_answer": 1, "passed": 1},
        "runtime_error": {"passed": 1},
        "syntax_error": {"wrong_answer": 1},
        "truncated": {"accepted_but_wrong": 1},
    }
    assert cell["truncated"]["harness"] == {"replies": 1, "of": 14}
    assert cell["spend"]["harness"]["per_solved"]["plus"] == approx(
        {"tokens": 1400 / 5, "cost": 0.014 / 5, "seconds": 28 / 5}
    )


def test_unknown_spend_is_not_zero():
    spend = figures(TABLE, usage=Usage(None, None, None))["spend"]["harness"]["per_run"]
    assert (spend["tokens"], spend["cost"]) == (None, None)


@pytest.mark.parametrize(
    ("samples", "asked", "shown"),
    [(1, (), [1]), (9, (), [1, 2, 5]), (100, (), [1, 2, 5, 10, 20, 100]), (9, (9, 3), [1, 3, 9])],
)
def test_the_ks_are_those_that_fit_or_are_asked_for(samples, asked, shown):
    cell = figures(["P " * samples], asked, attempts=1)
    assert list(cell["baseline"]["plus"]) == [f"pass@{k}" for k in shown]


def test_each_problem_counts_the_same_whatever_its_samples():
    results = make_results(["P P P P P P P P P", "w"], attempts=1)
    from_a_file = replace(results, cell=replace(results.cell, samples=None))
    (cell,) = summary_json(summarise(make_info(), [from_a_file]))["cells"]
    assert cell["baseline"]["plus"]["pass@1"]["mean"] == 0.5
    assert list(cell["baseline"]["plus"]) == ["pass@1"]
    assert cell["caveats"] == ["Problems have from 1 to 9 samples; each problem counts the same."]


def test_a_failed_run_is_left_out_and_bounded_never_counted_as_wrong(tmp_path):
    failure = FailedRun("T/0", 1, "connection", "refused")
    results = make_results(["P", "P w", ""], attempts=1, failures=[failure])
    (cell,) = report_json(save(tmp_path / "a.db", results))["cells"]
    score = cell["baseline"]["plus"]["pass@1"]
    assert (score["mean"], score["problems"]) == (0.75, 2)
    assert score["with_missing_runs"] == approx({"worst": 2 / 6, "best": 5 / 6})
    assert (cell["runs"]["failed"], cell["runs"]["unfinished"]) == (1, 2)
    assert cell["conclusion"].endswith("with 3 of 6 runs missing.")


def test_partial_coverage_is_bounded_on_the_whole_benchmark():
    cell = figures(["P", "w"], attempts=1, benchmark_size=10)
    assert cell["baseline"]["plus"]["pass@1"]["on_whole_benchmark"] == {"worst": 0.1, "best": 0.9}
    assert "Covers 2 of the 10 problems" in cell["caveats"][0]


def test_the_worst_and_best_case_hold_whatever_the_missing_runs_turn_out_to_be():
    def main_figures(cell):
        control = cell["resampling"]
        scores = [cell["harness"]["plus"]["pass@2"], control["score"]["plus"]]
        return [*scores, cell["gain"]["plus"], control["gain"]["plus"]]

    partial = main_figures(figures(["wP B", "P ww"], attempts=2, samples=3))
    for one, other in itertools.product(["P", "B", "wP", "rw"], repeat=2):
        whole = main_figures(figures([f"wP B {one}", f"P ww {other}"], attempts=2))
        for before, after in zip(partial, whole, strict=True):
            bounds = before["with_missing_runs"]
            assert bounds["worst"] - 1e-9 <= after["mean"] <= bounds["best"] + 1e-9


def test_a_cell_with_no_run_has_nulls_not_zeros():
    cell = figures(["", ""], samples=2)
    assert cell["harness"]["plus"]["pass@1"]["mean"] is None
    assert cell["gain"]["plus"]["se"] is None


@pytest.mark.parametrize(
    ("repair", "verdict"), [(0, "makes no detectable difference"), (0.4, "is better")]
)
def test_the_conclusion_rests_on_asking_again_not_on_one_attempt(repair, verdict):
    cell = figures(random_table(80, 6, repair=repair))
    assert cell["gain"]["plus"]["low"] > 0
    assert f"Against asking again up to 3 attempts, repair {verdict}" in cell["conclusion"]


def test_repair_that_beats_one_attempt_can_lose_to_asking_again():
    cell = figures(["P www www wwP"] * 60)
    assert cell["gain"]["plus"]["mean"] == 0.25
    assert "repair is worse" in cell["conclusion"]


@pytest.mark.parametrize(
    ("harness", "reason"),
    [
        (HarnessSettings(max_attempts=2), "feedback from the base tests"),
        (
            HarnessSettings(max_attempts=2, validators=({"name": "all", "of": ["base-tests"]},)),
            "feedback from the base tests",
        ),
        (HarnessSettings(max_attempts=2, validators=("syntax",)), "more than one attempt"),
    ],
)
def test_a_repaired_score_is_marked_as_not_for_leaderboards(harness, reason):
    assert reason in figures(["P"], harness=harness)["not_comparable"]
    assert figures(["P"], attempts=1)["not_comparable"] is None


def test_too_few_problems_are_not_said_to_detect_a_gain_of_1():
    assert "with 1 problem, a gain of any size could be" in figures(["P wP www"])["conclusion"]


@pytest.mark.parametrize(
    "repair",
    [{"name": "best-of", "own": 4}, {"name": "route", "kinds": {"timeout": {"name": "escalate"}}}],
)
def test_a_harness_with_more_calls_than_the_control_says_so(repair):
    (caveat,) = figures(TABLE, harness=HarnessSettings(max_attempts=2, repair=repair))["caveats"]
    assert "several calls, or another model's" in caveat
    assert figures(TABLE, attempts=2)["caveats"] == []


def test_many_cells_are_corrected_together():
    table = ["wP wP"] * 6 + ["P P"] * 54
    cells = [make_results(table, attempts=2, id=n, label=str(n)) for n in range(8)]
    alone, among = (summary_json(summarise(make_info(), c))["cells"][0] for c in (cells[:1], cells))
    gain = among["resampling"]["gain"]["plus"]
    assert gain["corrected"]["p_value"] == approx(8 * gain["p_value"])
    assert "is better" in alone["conclusion"]
    assert "no detectable difference" in among["conclusion"]
