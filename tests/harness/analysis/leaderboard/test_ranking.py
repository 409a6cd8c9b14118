from dataclasses import replace

import pytest

from evalmill.settings import GradingSettings, HarnessSettings, ModelSettings
from evalmill.statistics import estimate_gain
from evalmill.sweepfile.records import FailedRun, Stop, cell_key, shuffled
from perf.best_model import measure
from tests.support.made_checkpoints import cell, checkpoint, read_leaderboard, solving
from tests.support.made_sweeps import in_doubt, make_info, save


@pytest.fixture
def board(tmp_path):
    """Each argument is a file's cell, or its cells."""

    def read(*files, by=None):
        cells = (each if isinstance(each, list) else [each] for each in files)
        for old in tmp_path.glob("*.db"):
            old.unlink()
        paths = [save(tmp_path / f"{n}.db", *each) for n, each in enumerate(cells)]
        return read_leaderboard(paths, by)

    return read


def marks(board):
    return [(each.label, each.tied_with_best) for each in board.entries]


def test_benchmarks_count_the_same_whatever_their_size(tmp_path):
    small = checkpoint(tmp_path / "a.db", "small", a=solving(90), b=solving(100, 400))
    large = checkpoint(tmp_path / "b.db", "large", a=solving(40), b=solving(200, 400))
    board = read_leaderboard([large, small])
    assert [(e.label, e.average.mean) for e in board.entries] == [("small", 0.575), ("large", 0.45)]
    assert board.choice == (
        "Choose small: it has the highest average, 0.575, and is detectably better than large."
    )


def test_ties_come_from_a_paired_test_and_not_from_overlapping_intervals(board):
    found = board(*(cell("a", solving(n), f"m{n}") for n in (50, 62, 61)))
    assert marks(found) == [("m62", True), ("m61", True), ("m50", False)]
    assert found.entries[2].average.high > found.entries[0].average.low
    assert found.choice.endswith("pass@1 on a, 0.620, but m61 cannot be told from it.")


def test_a_gap_that_tells_two_apart_may_not_among_many(board, tmp_path):
    assert estimate_gain([1] * 6 + [0] * 94).direction == 1
    many = board(
        cell("a", solving(56), "top"), *(cell("a", solving(50), f"m{n}") for n in range(9))
    )
    assert all(each.tied_with_best for each in many.entries)
    two = read_leaderboard([tmp_path / "0.db", tmp_path / "1.db"])
    assert marks(two) == [("top", True), ("m0", False)]


def test_equal_models_share_the_top(board):
    found = board(cell("a", solving(50), "one"), cell("a", solving(50), "two"))
    assert marks(found) == [("one", True), ("two", True)]
    assert "shares the highest" in found.choice


@pytest.mark.parametrize("truth", ["2 level, the same problems thrice", "5 level, 30 problems"])
def test_the_truly_best_is_marked_and_its_interval_holds(truth):
    marked, holds, _ = measure(truth, 150)
    assert marked >= 0.95 and holds >= 0.92


def test_one_that_lacks_a_benchmark_is_not_ranked_and_costs_the_others_none(tmp_path):
    files = [checkpoint(tmp_path / f"{n}.db", f"m{n}", a=solving(n), b=solving(n)) for n in (9, 50)]
    board = read_leaderboard([checkpoint(tmp_path / "c.db", "half", a=solving(99)), *files])
    assert marks(board) == [("m50", True), ("m9", False), ("half", False)]
    assert board.entries[2].average is None
    assert board.cautions == ["Not ranked, as it lacks b: half."]
    assert "of those that are ranked" in board.choice


def test_a_benchmark_that_only_one_has_is_left_out_of_the_average(tmp_path):
    wide = checkpoint(tmp_path / "a.db", "wide", a=solving(20), b=solving(100))
    board = read_leaderboard([wide, checkpoint(tmp_path / "b.db", "narrow", a=solving(50))])
    assert [(e.label, e.average.mean) for e in board.entries] == [("narrow", 0.5), ("wide", 0.2)]
    assert board.cautions == ["The ranking leaves out b, which not every model has."]


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (cell("a", solving(99), "odd", grading=GradingSettings(rules="fair")), "different rules"),
        (cell("a", solving(20, 20), "odd", benchmark_size=100), "different problems"),
        (cell("a", solving(99), "odd", benchmark_digest="f" * 64), "different problems"),
    ],
)
def test_other_rules_or_problems_get_a_column_of_their_own(board, tmp_path, other, said):
    found = board(cell("a", solving(50), "one"), cell("a", solving(10), "two"), other)
    assert marks(found) == [("one", True), ("two", False), ("odd", False)]
    assert len({column.name for column in found.columns}) == 2
    assert said in found.cautions[0]
    assert all(column.title.count("(") <= 1 for column in found.columns)
    alone = read_leaderboard([tmp_path / "0.db", tmp_path / "2.db"])
    assert alone.choice.startswith("No choice can be made")
    assert not any(each.average or each.tied_with_best for each in alone.entries)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"grading": GradingSettings(task_seconds=1)}, "limits or sandbox of odd differ from"),
        ({"model": ModelSettings(name="policy", system="Hi")}, "prompts of odd differ from"),
        ({"model": ModelSettings(name="policy", max_tokens=9)}, "sampling settings of odd differ"),
        ({"model": None}, "prompts of odd may differ"),
        ({"benchmark_digest": "0" * 32}, "Whether every file has the same a is unknown"),
    ],
)
def test_other_settings_are_ranked_together_but_never_silently(board, fields, said):
    found = board(cell("a", solving(50), "usual"), cell("a", solving(90), "odd", **fields))
    assert marks(found) == [("odd", True), ("usual", False)]
    assert any(said in each for each in found.cautions)


def test_a_lucky_start_is_not_ranked_and_a_few_failed_runs_are_told(board):
    begun = cell("a", ["P"] * 10 + [""] * 90, "begun")
    failed = cell("a", [*solving(80, 99), ""], "failed", failures=[FailedRun("a/99", 0, "x", "")])
    found = board(begun, failed, cell("a", solving(50), "whole"))
    assert marks(found) == [("failed", True), ("whole", False), ("begun", False)]
    assert found.choice.endswith("some of its runs are missing, which may flatter it.")
    assert found.cautions[0] == "Not ranked, as it has 10% of the runs of a: begun."
    assert "failed (1 of 100, 1 failed)" in found.cautions[1]


def test_a_score_that_hidden_tests_steered_never_wins(board):
    steered = HarnessSettings(max_attempts=2, validators=("hidden-tests",))
    found = board(cell("a", ["wP"] * 100, "steered", harness=steered), cell("a", solving(9), "m"))
    assert marks(found) == [("m", True), ("steered", False)]
    assert found.choice == "No choice can be made yet: only m can be ranked."


def test_problems_in_doubt_are_set_aside_under_fair_rules_only(board):
    def doubted(row, **fields):
        return in_doubt(cell("a", solving(50), row, **fields), {"a/99": "its reference fails"})

    found = board(doubted("x"), doubted("y", grading=GradingSettings(rules="fair")))
    assert [column.cells[0].score.mean for column in found.columns] == [50 / 100, 50 / 99]


def stopped(verdict, against, row="new"):
    key = cell_key(make_info(), against.cell)
    low, high = {"better": (0.1, 0.3), "worse": (-0.3, -0.1), "within": (-0.1, 0.3)}[verdict]
    stop = Stop(verdict, against.cell.row, key, (low + high) / 2, low, high, 20, 0.3)
    results = cell("a", solving(15, 20) + [""] * 80, row, 9)
    return replace(results, cell=replace(results.cell, stops=(stop,)))


@pytest.mark.parametrize(
    ("verdict", "expected", "choice"),
    [
        ("better", [("new", True), ("shipped", False)], "early, and shipped is surely worse."),
        ("worse", [("shipped", True), ("new", False)], "early, and new is surely worse."),
        ("within", [("shipped", True), ("new", True)], "Choose among shipped and new"),
    ],
)
def test_a_stopped_cell_has_no_score_and_its_sequence_decides(board, verdict, expected, choice):
    shipped = cell("a", solving(50), "shipped", 1)
    found = board(shipped, stopped(verdict, shipped))
    assert marks(found) == expected
    assert found.choice.startswith(f"Choose {found.entries[0].label}:") == (verdict != "within")
    assert choice in found.choice
    (new,) = (each for each in found.entries if each.label == "new")
    assert new.average is None and new.cells["a"].score is None
    stop = new.cells["a"].cell.stops[0]
    interval = f"{stop.low:+.3f} to {stop.high:+.3f}"
    assert any("20 of 100 runs" in each and interval in each for each in found.cautions)
    assert not any("missing" in each or "Not ranked" in each for each in found.cautions)


def in_turn(benchmark, row, letters, against=None, number=1):
    """Its results in the shuffled order. `against` stopped it there, as far as one sweep knew."""
    problems = [f"{benchmark}/{n}" for n in range(100)]
    by_problem = dict(zip(shuffled(0, benchmark, problems), letters, strict=False))
    table = [by_problem.get(problem, "").strip() for problem in problems]
    stops = ()
    if against:
        verdict, sign = ("better", 1) if letters[0] == "P" else ("worse", -1)
        key, ends = cell_key(make_info(), against.cell), sorted([0.001 * sign, 0.9 * sign])
        stops = (Stop(verdict, against.cell.row, key, 0.5 * sign, *ends, len(letters)),)
    return cell(benchmark, table, row, id=number, stops=stops, model=ModelSettings(name=row))


def test_beating_the_shipped_model_does_not_rule_out_a_third(board):
    shipped = in_turn("a", "shipped", "wP" * 50)
    found = board(shipped, in_turn("a", "new", "P" * 40, shipped), in_turn("a", "third", "P" * 100))
    assert marks(found) == [("third", True), ("new", True), ("shipped", False)]
    assert not any(each.best for each in found.entries)


def test_a_model_that_was_stopped_on_some_benchmarks_is_judged_on_all(board):
    shipped = [in_turn("a", "shipped", "wP" * 50), in_turn("b", "shipped", "wP" * 50, number=2)]

    def model(row, letter, other):
        return [in_turn("a", row, letter * 50, shipped[0]), in_turn("b", row, other * 50, number=2)]

    found = board(shipped, model("poor", "w", "ww"), model("good", "P", "PP"))
    assert marks(found) == [("good", True), ("shipped", False), ("poor", False)]
    assert found.choice.startswith("Choose good: cells were stopped early, and each other model is")
    mixed = board(shipped, model("mixed", "P", "ww"))
    assert marks(mixed) == [("shipped", True), ("mixed", True)]


def test_stopped_models_are_compared_with_each_other_but_not_on_quick_answers(board):
    shipped = in_turn("a", "shipped", "w" * 100)
    top = in_turn("a", "top", "P" * 60, shipped)
    found = board(shipped, in_turn("a", "fair", "Pw" * 30, shipped), top)
    assert marks(found) == [("top", True), ("shipped", False), ("fair", False)]
    found = board(shipped, in_turn("a", "quick", "P" * 20 + " " + "w" * 39, shipped), top)
    assert marks(found) == [("quick", True), ("top", True), ("shipped", False)]


def test_the_stops_of_many_sweeps_are_corrected_for_their_number(board):
    shipped = in_turn("a", "shipped", "w" * 100)
    lucky = in_turn("a", "lucky", "P" * 8, shipped)
    assert marks(board(shipped, lucky)) == [("lucky", True), ("shipped", False)]
    many = board(shipped, lucky, *(in_turn("a", f"m{n}", "w" * 100) for n in range(9)))
    assert all(each.tied_with_best for each in many.entries)


def test_a_model_that_lost_to_one_that_is_still_running_is_not_marked(board):
    running = in_turn("a", "running", "P" * 50)
    found = board(running, in_turn("a", "lost", "w" * 30, running))
    assert not any(each.tied_with_best for each in found.entries)
    assert found.choice.startswith("No choice can be made yet")


def test_the_choice_claims_nothing_of_a_stopped_model_that_lacks_a_benchmark(board):
    shipped = [in_turn("a", "shipped", "wP" * 50), in_turn("b", "shipped", "wP" * 50, number=2)]
    poor = [in_turn(c.cell.benchmark, "poor", "w" * 60, c, c.cell.id) for c in shipped]
    found = board(shipped, poor, in_turn("a", "half", "P" * 50, shipped[0]))
    assert "Choose shipped" in found.choice and "that it was compared with" in found.choice


def test_lacking_the_hardest_problems_does_not_make_a_model_the_best(board):
    failures = [FailedRun(f"a/{n}", 0, "timeout", "") for n in range(950, 1000)]
    lacking = cell("a", solving(500, 950) + [""] * 50, "lacking", failures=failures)
    found = board(lacking, cell("a", solving(520, 1000), "whole"))
    assert marks(found) == [("whole", True), ("lacking", False)]
    assert found.entries[0].average.mean < found.entries[1].average.mean
    assert found.choice == (
        "Choose whole: on the problems that it shares with each, it has the highest pass@1 on a, "
        "and is detectably better than lacking."
    )


def test_many_stops_make_one_caution(board):
    shipped = cell("a", solving(50), "shipped", 1)
    cells = [stopped("worse", shipped, f"m{n}") for n in range(7)]
    found = board(
        shipped, *(replace(e, cell=replace(e.cell, id=n)) for n, e in enumerate(cells, 2))
    )
    assert found.cautions == ["7 comparisons on a were stopped early. --details gives each."]
