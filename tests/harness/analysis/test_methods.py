import random
from dataclasses import replace

import pytest

import evalmill
from evalmill.analysis.methods import curves_of
from evalmill.analysis.methods.as_json import curve_json
from evalmill.analysis.results import CellResults
from evalmill.reply import UNKNOWN_USAGE, Usage
from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings, RunBudget
from evalmill.sweepfile.records import FailedRun, Stop, tier_notes
from tests.support import in_process
from tests.support.made_methods import (
    Method,
    Truth,
    draw_truth,
    made_cells,
    true_control,
    true_point,
)
from tests.support.made_sweeps import in_doubt, make_info, make_results, save

HELPED = Method("helped", attempts=3, lift=0.7)


def curves(*cells, **info):
    return [curve_json(each) for each in curves_of(make_info(**info), cells)]


def curve(*cells, **info):
    [only] = curves(*cells, **info)
    return only


def points(found, method=None):
    [line] = [each for each in found["lines"] if method in (None, each["method"])]
    return line["points"]


def places(some):
    return [pytest.approx((each["tokens"], each["score"]["mean"])) for each in some]


def harness(**settings):
    return {"harness": HarnessSettings(**settings)}


def test_a_repair_is_cut_short_at_each_attempt_and_met_by_asking_again_at_its_tokens():
    found = curve(make_results(["P wP wwP www"]))
    assert places([found["one_sample"]]) == [(100, 0.25)]
    assert places(points(found)) == [(175, 0.5), (225, 0.75)]
    assert places(found["controls"][0]["points"]) == [(100, 0.25), (175, 0.5), (225, 0.75)]
    assert places(found["ceiling"]) == [(100, 0.25), (200, 0.5), (300, 0.75)]
    assert [each["control"]["tries"] for each in points(found)] == pytest.approx([2, 3])
    assert found["conclusion"].startswith("No method beats asking again at equal tokens")


def test_one_sample_costs_only_its_reply_and_a_method_all_its_calls():
    def with_a_call(run):
        first = replace(run.attempts[0], usage=run.attempts[0].usage + Usage(30, 20))
        return replace(run, attempts=(first, *run.attempts[1:]))

    plain = make_results(["P wP"], attempts=2)
    found = curve(CellResults.of(plain.cell, map(with_a_call, plain.all_runs())))
    assert (found["one_sample"]["tokens"], points(found)[0]["tokens"]) == (100, 200)


def test_the_true_curves_are_found_and_the_winner_is_named():
    rng = random.Random(1)
    truths = [draw_truth(rng) for _ in range(150)]
    methods = [HELPED, Method("wordy", attempts=2, longer=4), Method("fresh", attempts=2)]
    found = curve(*made_cells(methods, 150, 6, truths=truths))
    for point in points(found, "helped"):
        tokens, score = true_point(truths, point["attempts"], lift=0.7)
        assert point["tokens"] == pytest.approx(tokens, rel=0.05)
        assert point["score"]["mean"] == pytest.approx(score, abs=0.03)
        assert point["control"]["tokens"] == pytest.approx(point["tokens"])
        assert point["control"]["score"] == pytest.approx(true_control(truths, tokens), abs=0.03)
    verdicts = {e["method"]: {each["verdict"] for each in e["points"]} for e in found["lines"]}
    assert verdicts == {"helped": {"better"}, "wordy": {"worse"}, "fresh": {"unclear"}}
    low, high = (f"{each['tokens']:.0f}" for each in points(found, "helped"))
    assert found["conclusion"].startswith(f"At {low} to {high} tokens a run, helped wins: it beats")
    assert found["conclusion"].endswith("and every other method. Asking again beats wordy.")
    assert points(found, "fresh")[0]["gain"]["corrected"]["comparisons"] == 8


def test_a_leader_that_cannot_be_told_from_another_does_not_win():
    twins = made_cells([HELPED, replace(HELPED, name="twin")], 100, 4)
    conclusion = curve(*twins)["conclusion"]
    assert "but cannot be told from" in conclusion
    assert "wins" not in conclusion


def test_asking_again_in_disguise_is_seldom_called_better():
    disguises = [Method("fresh", attempts=2), Method("tested", candidates=3, select="base-tests")]
    better = 0
    for seed in range(40):
        [found] = curves_of(make_info(), made_cells(disguises, 25, 1 + seed % 2, seed))
        better += any(p.contest.verdict == "better" for e in found.lines for p in e.points)
    assert better <= 2


def test_a_method_is_not_better_for_a_control_that_ran_out_of_samples():
    found = curve(make_results(["P", "wP", "wwP", "www"] * 15))
    last = points(found)[-1]
    assert last["gain"]["corrected"]["low"] > 0
    assert (last["verdict"], last["control"]["samples_needed"]) == ("needs_samples", 3)
    assert found["conclusion"].endswith("it ran out at 1 sample a problem, and needs at least 3.")
    assert "3 first answers or more" in found["caveats"][0]


def test_a_control_with_fewer_tokens_still_wins():
    blind = Method("blind", candidates=4, select="judge")
    found = curve(*made_cells([blind], 80, 1, truths=[Truth(0.3, 1, 100)] * 80))
    [point] = points(found)
    assert (point["verdict"], point["control"]["ran_out"]) == ("worse", True)
    assert point["ceiling"]["mean"] == pytest.approx(found["ceiling"][-1]["score"]["mean"])
    assert point["over_one_sample"]["low"] < 0 < point["over_one_sample"]["high"]
    assert "For a user without the base tests, the control is one sample" in " ".join(
        found["caveats"]
    )


def test_a_control_that_more_samples_could_not_help_can_lose():
    seeing = Method("seeing", candidates=4, select="judge", insight=1)
    [point] = points(curve(*made_cells([seeing], 80, 1, truths=[Truth(1, 0.4, 100)] * 80)))
    assert (point["verdict"], point["control"]["ran_out"]) == ("better", False)
    assert point["control"]["tokens"] < point["tokens"] / 3


def test_a_resample_cell_is_the_control_where_the_pool_is_too_small():
    measured = Method("resample", attempts=6, repair="resample")
    alone, beside = (curve(*made_cells(each, 250, 1)) for each in ([HELPED], [HELPED, measured]))
    assert points(alone)[-1]["verdict"] == "needs_samples"
    last = points(beside, "helped")[-1]
    assert (last["verdict"], last["control"]["measured_by"]) == ("better", "resample 1x6")
    assert {each["gain"]["mean"] for each in points(beside, "resample")} == {0}


def test_the_pool_is_that_of_the_cell_with_most_candidates():
    found = curve(*made_cells([HELPED, Method("tested", candidates=5)], 10, 2))
    assert points(found, "helped")[0]["control"]["samples"] == 10


def test_cells_of_an_axis_give_each_point_once_and_from_the_cell_with_that_budget():
    cells = made_cells([Method("fresh", attempts=n) for n in (4, 2)], 40, 2)
    found = points(curve(*cells))
    assert [(p["attempts"], p["cell"][-1]) for p in found] == [(2, "2"), (3, "4"), (4, "4")]


def test_an_axis_of_token_budgets_has_a_point_for_each():
    cells = [
        make_results([runs], id=n, **harness(max_attempts=9, budget=RunBudget(tokens=n)))
        for n, runs in ((200, "ww P"), (400, "wwwP P"))
    ]
    assert places(points(curve(*cells))) == [(150, 0.5), (250, 1)]


@pytest.mark.parametrize(
    ("settings", "checks"),
    [
        ({"validators": ["syntax"]}, "syntax"),
        ({"validators": ["base-tests", "types"]}, "base-tests + types"),
        ({"validators": ["base-tests", "judge"]}, "base-tests"),
        ({"validators": ["own-tests"]}, "base-tests"),
        ({"validators": ["syntax"], "candidates": 2, "select": "base-tests"}, "base-tests"),
        ({"candidates": 2, "select": "hidden-tests"}, "hidden-tests"),
    ],
)
def test_the_control_has_the_checks_that_cost_the_method_no_tokens(settings, checks):
    [line] = curve(make_results(["P wP"], **harness(max_attempts=2, **settings)))["lines"]
    assert line["checks"] == checks


def test_hidden_tests_that_stand_in_for_base_tests_keep_no_answer_of_the_control():
    class Problem:
        has_plus = True

        def __init__(self, has_base):
            self.has_base = has_base

    notes = tier_notes([Problem(True), Problem(False)])
    own = harness(max_attempts=2, validators=["own-tests"])
    [line] = curve(make_results(["P wP"], benchmark_notes=notes, **own))["lines"]
    assert line["checks"] == "no check"


def test_a_method_that_hidden_tests_steered_is_marked_and_is_no_rival():
    steered = Method("steered", attempts=2, lift=1, validators=("hidden-tests",))
    found = curve(*made_cells([HELPED, steered], 100, 4))
    assert "helped wins: it beats asking again with base-tests" in found["conclusion"]
    assert "steered ‡" in found["conclusion"]
    assert found["conclusion"].count("steered") == found["conclusion"].count("steered ‡")


def test_without_token_counts_there_is_no_curve_and_it_says_so():
    unknown = make_results(["P wP"], usage=UNKNOWN_USAGE, label="uncounted")
    found = curve(unknown)
    assert found["lines"] == []
    assert "no token counts" in found["conclusion"]
    beside = curve(unknown, make_results(["P wP"], id=2, attempts=2))
    assert "Left out for lack of token counts: uncounted." in beside["caveats"]


def test_failed_runs_and_problems_set_aside_are_left_out():
    failure = FailedRun("T/0", 2, "model", "")
    results = make_results(["P wP", "ww ww ww"], attempts=2, failures=[failure])
    found = curve(in_doubt(results, {"T/1": "wrong"}), grading=GradingSettings(rules="fair"))
    assert places(points(found)) == [(150, 1)]
    assert "The curve lacks 1 run, not counted as wrong." in found["caveats"]


def test_a_stopped_cell_has_a_confidence_sequence():
    table, stop = ["P wP"] * 9, Stop("better", "other", "key", 0.1, 0.0, 0.2, 9)
    [point] = points(curve(make_results(table, attempts=2, stops=(stop,))))
    assert (point["score"]["se"], point["gain"]["se"]) == (None, None)


def test_each_model_has_its_own_curve_and_a_plain_one_has_none():
    cells = [
        make_results(["P P"], id=n, label=name, attempts=n, model=ModelSettings(name=name))
        for n, name in enumerate("abc", 1)
    ]
    assert [(each["model"], each["benchmark"]) for each in curves(*cells)] == [
        ("b", "toy"),
        ("c", "toy"),
    ]


def test_every_format_has_the_same_conclusion_and_figures(tmp_path):
    path = save(tmp_path / "a.db", *made_cells([HELPED, Method("tested", candidates=2)], 12, 2))
    [found] = in_process.report_json(path)["methods"]
    last = points(found, "helped")[-1]
    for flags in ((), ("--details",)):
        text = " ".join(in_process.evalmill("report", path, "--markdown", *flags).stdout.split())
        assert found["conclusion"].split(". ")[0] in text
        assert f"| helped, 3 attempts | {last['tokens']:.0f} | {last['score']['mean']:.3f}" in text
        assert ("ceiling of selection, 2 samples" in text) == bool(flags)
    row = evalmill.load(path).methods().iloc[1]
    assert (row.method, row.tokens, row.gain) == ("helped", last["tokens"], last["gain"]["mean"])


@pytest.mark.parametrize(("temperature", "measured"), [(0.8, True), (1.2, False), (0, True)])
def test_resampling_at_another_temperature_is_a_control_only_if_greedy(temperature, measured):
    again = Method("again", attempts=6, repair={"name": "resample", "temperature": 0.8})
    model = ModelSettings(name="made-up", temperature=temperature)
    cells = [
        replace(e, cell=replace(e.cell, model=model)) for e in made_cells([HELPED, again], 9, 1)
    ]
    assert bool(points(curve(*cells), "helped")[-1]["control"]["measured_by"]) == measured


def test_hidden_tests_that_steered_nothing_neither_mark_a_method_nor_keep_its_control():
    blind = Method("blind", candidates=3, select="agreement", validators=("hidden-tests",))
    [line] = curve(*made_cells([blind], 9, 2))["lines"]
    assert (line["checks"], line["hidden_tests"]) == ("base-tests", False)


@pytest.mark.parametrize(("temperature", "fix"), [(0, "set a temperature"), (1, "raise samples")])
def test_more_samples_alone_are_not_advised_at_temperature_0(temperature, fix):
    model = ModelSettings(name="made-up", temperature=temperature)
    assert fix in curve(make_results(["wwP", "www"], model=model))["caveats"][0]
