"""The figures of selectors over graded pools."""

import pytest

from evalmill.analysis.pools import RankedPool, pool_figures, pools_json
from evalmill.analysis.scores import Extremes
from evalmill.analysis.summary import summarise
from evalmill.report.pools import pool_blocks
from evalmill.settings import GradingSettings, HarnessSettings
from evalmill.statistics import estimate_gain, estimate_rate
from tests.support.made_sweeps import in_doubt, make_info, make_results


def figures_of(results, standings, rules="authors", comparisons=1):
    """A pool for each problem, and a selector `s` that used the base tests."""
    [summary] = summarise(make_info(grading=GradingSettings(rules=rules)), [results]).cells
    pools = [
        RankedPool(problem, [run.attempts[-1].grade for run in runs], {"s": own}, {"s": {"base"}})
        for (problem, runs), own in zip(results.runs.items(), standings, strict=True)
    ]
    return pool_figures(results, summary, pools, comparisons)


def test_ties_are_averaged_and_every_problem_weighs_the_same():
    results = make_results(["P B w w", "w P", "w r w"], attempts=1)
    found = figures_of(results, [[1, 1, 0, 0], [-2, -1], [0, 0, 0]], comparisons=3)
    [choice] = found.choices
    assert choice.selected["plus"].estimate == estimate_rate([0.5, 1, 0])
    assert choice.selected["base"].estimate == estimate_rate([1, 1, 0])
    assert found.one_sample["plus"].estimate == estimate_rate([0.25, 0.5, 0])
    assert found.ceiling["plus"].estimate == estimate_rate([1, 1, 0])
    assert choice.gain["plus"].estimate == estimate_gain([0.25, 0.5, 0], comparisons=3)
    assert (found.fewest, found.most) == (2, 4)


@pytest.mark.parametrize(("rules", "mean"), [("authors", 0.5), ("fair", 1)])
def test_problems_in_doubt_count_as_in_the_other_figures(rules, mean):
    results = in_doubt(make_results(["P w", "w w"], attempts=1), {"T/1": "Its tests are wrong."})
    selected = pools_json(figures_of(results, [[1, 0], [1, 0]], rules))["selected"]
    assert selected["plus"]["pass@1"]["mean"] == mean


def test_nothing_is_said_where_every_problem_is_set_aside():
    results = in_doubt(make_results(["P w"], attempts=1), {"T/0": "Its tests are wrong."})
    assert pools_json(figures_of(results, [[1, 0]], "fair"))["selected"] is None


def test_a_missing_sample_could_have_been_the_choice():
    found = figures_of(make_results(["P w w", "P w"], attempts=1), [[1, 0, 0], [1, 0]])
    assert found.choices[0].selected["plus"].with_missing_runs == Extremes(0.5, 1)


@pytest.mark.parametrize(
    ("validator", "mark", "words"),
    [("base-tests", "†", "The base tests steered s."), ("hidden-tests", "‡", "hidden tests")],
)
def test_scores_that_tests_steered_are_marked(validator, mark, words):
    harness = HarnessSettings(max_attempts=2, validators=(validator,))
    found = figures_of(make_results(["wP ww"], harness=harness), [[1, 0]])
    _, table, note = pool_blocks(found, named=False)
    assert [row.cells[0][-1] for row in table.rows if row.tone != "quiet"] == [mark] * 3
    assert note.text.startswith(mark) and words in note.text
