import json
from pathlib import Path

import pytest
from pytest import approx

from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings
from evalmill.statistics import estimate_gain
from evalmill.statistics.sequence import DifferenceSequence
from evalmill.sweepfile.records import FailedRun, Stop, cell_key, shuffled
from tests.support.in_process import evalmill
from tests.support.made_grids import grid
from tests.support.made_sweeps import in_doubt, make_info, make_results, save

GOOD, BAD = ["P P"] * 40, ["w w"] * 15 + ["P P"] * 25
BOTH = {"he": GOOD, "mb": GOOD}
GATES = [("--fail-if-worse",), ("--max-drop", "0.3"), ("--min-coverage", "0.5")]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def one(name, table, **fields):
    return grid(f"{name}.db", {name: {"he": table}}, **fields)


def losing(lost, size=400):
    return ["w"] * lost + ["P"] * (size - lost)


def gate(*arguments, status):
    """The reason, which must be the same on standard error and in the JSON."""
    shown = evalmill("compare", *arguments, "--json", status=status)
    found = json.loads(shown.stdout)["gate"]
    assert found["status"] == status
    assert found["outcome"] == {0: "passed", 3: "undecided", 5: "failed"}[status]
    assert found["reason"] in " ".join(shown.stderr.split())
    return found["reason"]


def test_it_fails_only_on_a_detectable_loss():
    good, bad, noise = one("good", GOOD), one("bad", BAD), one("noise", ["P w", *GOOD[1:]])
    assert "A loss is shown for bad.db:bad" in gate(good, bad, "--fail-if-worse", status=5)
    assert gate(bad, good, "--fail-if-worse", status=0) == "No loss was detected."
    gate(good, noise, "--fail-if-worse", status=0)
    ungated = json.loads(evalmill("compare", good, bad, "--json").stdout)
    assert (ungated["worse"], ungated["gate"]) == (True, None)


@pytest.mark.parametrize("flags", GATES)
@pytest.mark.parametrize("has", [{"he": GOOD}, {"he": GOOD, "apps": GOOD}, {"apps": GOOD}])
def test_a_candidate_that_lacks_a_benchmark_is_undecided(flags, has):
    a, b = grid("a.db", {"old": BOTH}), grid("b.db", {"new": has})
    assert "The candidate lacks mb, which a.db has." in gate(a, b, *flags, status=3)


def test_a_loss_outranks_a_lacking_benchmark_and_a_choice_of_cells_waives_it():
    a = grid("a.db", {"old": BOTH})
    assert "lacks mb" in gate(a, one("bad", BAD), "--fail-if-worse", status=5)
    gate("a.db:he", one("good", GOOD), "--fail-if-worse", status=0)


def test_an_extra_benchmark_is_no_fault_even_if_unfinished():
    b = grid("b.db", {"new": {"he": GOOD, "mb": ["P P"] + [""] * 39}})
    gate(one("old", GOOD), b, "--fail-if-worse", status=0)


def test_every_candidate_needs_every_benchmark():
    a, b = grid("a.db", {"old": BOTH}), grid("b.db", {"x": BOTH, "y": {"he": GOOD}})
    assert gate(a, b, "--fail-if-worse", status=3).startswith("b.db:y lacks mb")
    gate(a, "b.db:x", "--fail-if-worse", status=0)
    assert "lacks mb" in gate(b, "--fail-if-worse", status=3)


def test_two_candidates_do_not_make_up_one_between_them():
    a, b = grid("a.db", {"old": BOTH}), grid("b.db", {"x": {"he": GOOD}, "y": {"mb": GOOD}})
    assert "b.db:x lacks mb" in gate(a, b, "--fail-if-worse", status=3)


def test_a_label_that_is_a_number_names_its_cells_on_every_benchmark():
    grid("epochs.db", {"1": BOTH, "2": {"he": GOOD, "mb": BAD}})
    assert "mb 2" in gate("epochs.db:1", "epochs.db:2", "--fail-if-worse", status=5)


def test_a_model_of_the_reference_needs_its_namesake():
    models = {name: {"he": GOOD} for name in "xyz"}
    a, b = grid("a.db", models), grid("b.db", {name: models[name] for name in "xy"})
    assert "no cell for a.db:z" in gate(a, b, "--fail-if-worse", status=3)
    gate(b, a, "--fail-if-worse", status=0)


@pytest.mark.parametrize(
    ("second", "status"), [([""] * 40, 3), (["P P"] + [""] * 39, 3), (["w"] * 40, 5), (GOOD, 0)]
)
def test_it_does_not_pass_a_cell_whose_runs_are_missing(second, status):
    b = grid("b.db", {"x": {"he": GOOD}, "y": {"he": second}}, samples=2)
    reason = gate(one("old", GOOD), b, "--fail-if-worse", status=status)
    assert ("runs are missing from b.db:y," in reason) == (status == 3)


def test_a_candidate_with_no_finished_run_is_undecided_and_without_a_gate_refused():
    a, b = one("old", GOOD), one("new", [""] * 40, samples=2)
    assert "All runs are missing from new.db:new" in gate(a, b, "--fail-if-worse", status=3)
    evalmill("compare", a, b, status=2)
    evalmill("compare", a, "--fail-if-worse", status=2)


def test_coverage_counts_the_references_problems_and_the_runs_of_both():
    whole, limited = one("whole", GOOD), one("limited", GOOD[:30])
    reason = gate(whole, limited, "--fail-if-worse", status=3)
    assert "covers 75% of whole.db:whole, and 100% is required: it lacks 10 problems" in reason
    gate(limited, whole, "--fail-if-worse", status=0)
    holed = one("holed", ["P"] * 20 + GOOD[20:])
    for a, b in [(whole, limited), (whole, holed), (holed, whole)]:
        gate(a, b, "--min-coverage", "0.75", status=0)
        gate(a, b, "--min-coverage", "0.76", status=3)
    gate(whole, one("fewer-samples", ["P"] * 40), "--fail-if-worse", status=0)


def test_problems_that_are_set_aside_are_not_required():
    fair = {"grading": GradingSettings(rules="fair")}
    a = save(Path("a.db"), in_doubt(make_results(GOOD), {"T/39": "Bad test."}), **fair)
    gate(a, save(Path("b.db"), make_results(GOOD[:39]), **fair), "--fail-if-worse", status=0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"benchmark_digest": "e"}, "different datasets"),
        ({"info": {"grading": GradingSettings(rules="fair")}}, "different rules"),
        ({"harness": HarnessSettings(max_attempts=2, validators=("hidden-tests",))}, "steered"),
    ],
)
def test_the_same_ids_do_not_make_unlike_cells_pass(change, words):
    assert words in gate(one("old", GOOD), one("new", GOOD, **change), "--fail-if-worse", status=3)


@pytest.mark.parametrize(
    ("lost", "status", "words"),
    [
        (0, 0, "A loss of more than 0.05 (5 points) is ruled out."),
        (8, 0, "is ruled out"),
        (16, 3, "is not ruled out"),
        (24, 3, "is not ruled out"),
        (40, 5, "(5 points) is shown"),
    ],
)
@pytest.mark.parametrize("also", [(), ("--fail-if-worse",)])
def test_max_drop_passes_only_when_a_larger_loss_is_ruled_out(lost, status, words, also):
    a, b = one("old", losing(0)), one("new", losing(lost))
    assert words in gate(a, b, "--max-drop", "0.05", *also, status=status)
    gate(a, b, "--fail-if-worse", status=5 if lost else 0)


def test_max_drop_must_hold_in_every_pair_and_a_small_sweep_cannot_show_it():
    tables = {"he": losing(0), "mb": losing(0, 20)}
    a, b = grid("a.db", {"old": tables}), grid("b.db", {"new": tables})
    reason = gate(a, b, "--max-drop", "0.05", status=3)
    assert ("b.db:mb" in reason, "b.db:he" in reason) == (True, False)
    gate(a, b, "--fail-if-worse", status=0)


def test_max_drop_counts_failed_runs_at_their_worst_but_never_as_a_loss():
    failures = [FailedRun(f"he/{n}", 0, "connection", "") for n in range(60)]
    flags = ("--max-drop", "0.05", "--min-coverage", "0.8")
    right, wrong = one("right", losing(0)), one("wrong", losing(60))
    holed = one("holed", [""] * 60 + losing(0, 340), failures=failures)
    for a, b in [(right, holed), (holed, wrong)]:
        assert "with the missing runs at their worst" in gate(a, b, *flags, status=3)
    for a, b in [(wrong, holed), (holed, right)]:
        gate(a, b, *flags, status=0)


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--max-drop", "2", "For 2 points, give 0.02."),
        ("--max-drop", "1", "For 1 point, give 0.01."),
        ("--max-drop", "-0.02", "from 0 to under 1, not -0.02."),
        ("--max-drop", "nan", "not nan."),
        ("--min-coverage", "95", "For 95 percent, give 0.95."),
    ],
)
def test_a_number_in_the_wrong_unit_is_refused(flag, value, words):
    assert words in evalmill("compare", "a.db", "b.db", flag, value, status=2).stderr


@pytest.mark.parametrize("has", ["he", "apps"])
def test_markdown_opens_with_the_outcome_and_the_reason(has):
    a, b = grid("a.db", {"old": BOTH}), grid("b.db", {"new": {has: GOOD}})
    text = evalmill("compare", a, b, "--fail-if-worse", "--markdown", status=3).stdout
    assert text.startswith("**The gate is undecided (status 3).**\n\nThe candidate lacks")


SIZE = 200
ORDER = [int(each[2:]) for each in shuffled(0, "toy", [f"T/{n}" for n in range(SIZE)])]


def in_turn(name, letters, stops=()):
    """A file whose results are given in the shuffled order."""
    by_problem = dict(zip(ORDER, letters, strict=False))
    table = [by_problem.get(n, "").strip() for n in range(SIZE)]
    model = ModelSettings(name=name)
    results = make_results(table, attempts=1, label=name, model=model, stops=stops)
    save(Path(f"{name}.db"), results)
    return f"{name}.db", cell_key(make_info(), results.cell)


def stopped(reference, candidate, *, margin=None, against=None):
    """Two files, the second stopped where the sequence decides, with three runs under way."""
    a, key = in_turn("old", reference)
    sequence = DifferenceSequence(0.05, margin)
    differences = [(y == "P") - (x == "P") for x, y in zip(reference, candidate, strict=True)]
    while not sequence.decision:
        sequence.add(*[differences[sequence.problems]] * 2)
    count = sequence.problems
    figures = (sum(differences[:count]) / count, *sequence.interval(), count, margin)
    stop = Stop(sequence.decision, "old", against or key, *figures)
    return a, in_turn("new", candidate[: count + 3], (stop,))[0], stop


def difference(*arguments):
    (found,) = json.loads(evalmill("compare", *arguments, "--json").stdout)["comparisons"]
    assert found["stopped"]
    return found["plus"]["difference"]


def test_a_stop_decides_and_is_not_incomplete():
    a, b, stop = stopped("wP" * 100, "PP" * 100)
    for flags in GATES:
        gate(a, b, *flags, status=0)
        gate(b, a, *flags[:1], *["0"] * len(flags[1:]), status=5)
    found = difference(a, b)
    assert (found["low"], found["high"], found["problems"]) == (stop.low, stop.high, stop.problems)
    words = evalmill("compare", a, b).words
    assert f"B is better than A on the plus tests of {stop.problems} common problems" in words
    assert "95% confidence sequence" in words
    assert "B was stopped early, as surely better than old." in words
    assert not any(each in words for each in ("Missing", "Left out", "missing runs", "p=", "±"))


def test_a_stop_within_a_margin_rules_out_that_loss_and_no_smaller_one():
    a, b, _ = stopped("wP" * 100, "wP" * 100, margin=0.05)
    gate(a, b, "--fail-if-worse", status=0)
    gate(a, b, "--max-drop", "0.05", status=0)
    assert "Remove [stop]" in gate(a, b, "--max-drop", "0.01", status=3)
    assert "B is surely within 0.05 of A" in evalmill("compare", a, b).words


def test_a_stop_against_another_cell_gets_a_sequence_and_never_the_fixed_test():
    _, b, stop = stopped("wP" * 100, "PP" * 100, against="another")
    count = stop.problems + 3
    third = "w" * 7 + "P" * (SIZE - 7)
    a, _ = in_turn("third", third)
    differences = [1.0] * 7 + [0.0] * (count - 7)
    assert estimate_gain(differences).direction == 1
    found = difference(a, b)
    assert found["low"] == approx(estimate_gain(differences, anytime=True).low)
    assert (found["low"] < 0, found["se"], found["problems"]) == (True, None, count)
    assert "The sequence leaves new.db:new against" in gate(a, b, "--fail-if-worse", status=3)
    gate(in_turn("poor", "w" * SIZE)[0], b, "--fail-if-worse", status=0)


def test_runs_that_ended_out_of_turn_do_not_count():
    stop = Stop("better", "other", "another", 0.5, 0.1, 0.9, 10)
    b, _ = in_turn("new", "w" * 10 + " " + "P" * 100, (stop,))
    found = difference(in_turn("old", "w" * SIZE)[0], b)
    assert (found["mean"], found["problems"]) == (0, 10)
