from dataclasses import replace

import pytest

from evalmill.analysis.labels import row_of
from evalmill.settings import GradingSettings, ModelSettings
from tests.support.made_checkpoints import cell, checkpoint, read_leaderboard, solving
from tests.support.made_sweeps import save


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(*paths):
    return {each.label: list(each.cells) for each in read_leaderboard(paths).entries}


def test_one_label_in_several_files_is_one_row(tmp_path):
    files = [checkpoint(tmp_path / f"{b}.db", "m", 5, **{b: solving(9)}) for b in "ab"]
    assert rows(*files, files[0]) == {"m": ["a", "b"]}


def test_checkpoints_under_one_name_are_told_apart_by_step_revision_or_file(tmp_path):
    steps = [checkpoint(tmp_path / f"{n}.db", "policy", n, a=solving(n)) for n in (2, 1)]
    assert list(rows(*steps)) == ["policy step=2", "policy step=1"]
    revised = [
        save(tmp_path / f"{r}.db", cell("a", solving(9), model=ModelSettings(name="p", revision=r)))
        for r in "xy"
    ]
    assert list(rows(*revised)) == ["policy revision=x", "policy revision=y"]
    plain = [checkpoint(tmp_path / f"{n}.db", "policy", a=solving(9)) for n in "pq"]
    assert list(rows(*plain)) == [f"policy ({each})" for each in plain]


def test_a_model_graded_under_both_rules_does_not_count_its_benchmark_twice(tmp_path):
    fair = {"grading": GradingSettings(rules="fair")}
    files = [
        checkpoint(tmp_path / f"{n}.db", "m", None, i, a=["P"]) for n, i in enumerate([{}, fair])
    ]
    assert list(rows(*files).values()) == [["a (the authors' rules)"], ["a (fair rules)"]]


def test_a_benchmark_that_a_sweep_names_twice_keeps_both_columns(tmp_path):
    names = [(row, column) for row in "xy" for column in ("strict", "lenient")]
    cells = [cell("a", solving(n), r, id=n, column=c) for n, (r, c) in enumerate(names)]
    assert rows(save(tmp_path / "a.db", *cells)) == {row: ["strict", "lenient"] for row in "yx"}


def test_such_a_benchmark_meets_other_files_by_its_label(tmp_path):
    def file(row, *columns):
        cells = [cell("a", solving(9), row, id=n, column=c) for n, c in enumerate(columns)]
        return save(tmp_path / f"{row}.db", *cells)

    files = [file("z", "lenient"), file("x", "strict", "lenient"), file("y", "lenient", "strict")]
    board = read_leaderboard(files)
    columns = {column.name: {e.cell.column for e in column.cells} for column in board.columns}
    assert columns == {"strict": {"strict"}, "lenient": {"lenient"}}


def test_steps_imported_under_one_label_share_a_column(tmp_path):
    cells = [cell("a", solving(n), step=n, id=n, label=f"step={n}", model=None) for n in (1, 2)]
    assert rows(save(tmp_path / "a.db", *cells)) == {"policy step=2": ["a"], "policy step=1": ["a"]}


def test_each_temperature_has_a_curve_of_its_own(tmp_path):
    cells = [
        cell("a", ["P"], f"{s} {t}", s, id=s + int(t), model=ModelSettings(name="p", temperature=t))
        for s in (10, 20)
        for t in (0.0, 1.0)
    ]
    entries = read_leaderboard([save(tmp_path / "a.db", *cells)]).entries
    assert [each.series for each in entries] == ["temperature=0", "temperature=1"] * 2


@pytest.mark.parametrize("served", [True, False])
def test_two_runs_whose_names_hold_the_step_make_two_curves(tmp_path, served):
    def made(run, step):
        name = f"{run}/checkpoint-{step}"
        model = ModelSettings(name=name) if served else None
        return save(tmp_path / f"{run}{step}.db", cell("a", ["P"], name, step, model=model))

    entries = read_leaderboard([made(run, step) for run in "xy" for step in (100, 200)]).entries
    assert [each.series for each in entries] == list("xxyy")


@pytest.mark.parametrize(
    ("label", "row"),
    [
        ("a", "policy"),
        ("a big feedback", "big feedback"),
        ("a temperature=0.8", "policy temperature=0.8"),
        ("big", "big"),
    ],
)
def test_a_cell_of_0_1_is_named_without_its_benchmark(label, row):
    assert row_of(replace(cell("a", ["P"]).cell, row="", label=label)) == row
