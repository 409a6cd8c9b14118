"""`compare` on models that have a cell on each of several benchmarks."""

import json
import re
from pathlib import Path

import pytest

from evalmill.analysis import formatting
from evalmill_cli.terminal import stdout
from tests.support.in_process import evalmill, report_json
from tests.support.made_grids import grid
from tests.support.made_sweeps import HOSTILE, make_results, random_table, save


def solving(count):
    return ["P"] * count + ["w"] * (60 - count)


STEPS = {
    f"step-{n}000": {"humaneval+": solving(one), "mbpp+": solving(other)}
    for n, (one, other) in enumerate([(30, 30), (31, 29), (32, 10), (50, 48), (45, 31)], 1)
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pairs(*arguments):
    found = json.loads(evalmill("compare", *arguments, "--json").stdout)["comparisons"]
    assert all(each["a"]["benchmark"] == each["b"]["benchmark"] for each in found)
    return [(each["a"]["model"], each["b"]["model"], each["b"]["benchmark"]) for each in found]


@pytest.mark.parametrize("stored_rows", [True, False])
def test_a_label_selects_its_cells_on_every_benchmark_and_they_pair_by_benchmark(stored_rows):
    grid("run.db", STEPS, stored_rows=stored_rows)
    shipped = grid("shipped.db", {"shipped": STEPS["step-1000"]}, stored_rows=stored_rows)
    last = grid("last.db", {"step-4000": STEPS["step-4000"]})
    for a, name in [("run.db:step-1000", "step-1000"), (shipped, "shipped")]:
        for b in ("run.db:step-4000", last, f"{last}:step-4000"):
            assert pairs(a, b) == [(name, "step-4000", each) for each in ("humaneval+", "mbpp+")]
    assert pairs("run.db:step-1000", "run.db") == pairs("run.db")
    assert len(pairs(shipped, "run.db")) == 10
    assert {each[2] for each in pairs("run.db:mbpp+")} == {"mbpp+"}


def test_benchmarks_whose_ids_are_alike_do_not_cross():
    ids = {"problems": tuple(map(str, range(60)))}
    a = grid("a.db", {"old": {"mbpp+": solving(5)}}, **ids)
    b = grid("b.db", {"new": STEPS["step-1000"]}, **ids)
    assert pairs(a, b) == [("old", "new", "mbpp+")]


def test_a_file_of_one_benchmark_pairs_by_label_with_a_file_of_two():
    a = grid("a.db", {name: {"mbpp+": tables["mbpp+"]} for name, tables in STEPS.items()})
    assert pairs(a, grid("b.db", STEPS)) == [(name, name, "mbpp+") for name in STEPS]


def test_a_benchmark_under_two_names_is_known_by_its_ids():
    a = save(Path("a.db"), make_results(["P"], benchmark="toy.jsonl"))
    assert "no detectable" in evalmill("compare", a, save(Path("b.db"), make_results(["P"]))).words


def test_a_mistyped_label_is_named_and_a_model_is_not_one_cell():
    grid("run.db", STEPS)
    assert "Did you mean 'step-4000'?" in evalmill("compare", "run.db:step4000", status=2).stderr
    assert "several cells" in evalmill("export", "run.db", "--cell", "step-4000", status=2).stderr


def test_show_takes_a_models_label():
    words = evalmill("show", grid("run.db", STEPS), "mbpp+/3", "--cell", "step-4000").words
    assert re.findall(r"step-\d+", words) == ["step-4000"]


def test_several_pairs_are_one_table_and_one_sentence(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(stdout, "width", 80)
    shown = evalmill("compare", grid("run.db", STEPS))
    assert len(shown.stdout.splitlines()) < 30
    assert max(map(len, shown.stdout.splitlines())) <= 80
    assert "step-4000 on humaneval+ 0.500 100 0.833 100 +0.333 better [" in shown.words
    assert (
        "B is worse than A in 1 of 8 pairs (step-3000 on mbpp+), better in 3 (step-4000 on "
        "humaneval+, step-5000 on humaneval+ and step-4000 on mbpp+) and not detectably "
        "different in 4." in shown.words
    )
    details = evalmill("compare", "run.db", "--details").words
    assert (shown.words.count("can detect"), details.count("can detect")) == (0, 8)
    assert "can detect" in evalmill("compare", "run.db:1", "run.db:2").words


def test_a_warning_is_said_once_for_all_its_pairs():
    a = grid("a.db", {"old": STEPS["step-1000"]}, benchmark_digest="e")
    fewer = {
        name: {**t, "mbpp+": t["mbpp+"][: 50 - n]} for n, (name, t) in enumerate(STEPS.items())
    }
    words = evalmill("compare", a, grid("b.db", fewer, model=None)).words
    assert words.count("the prompt is the same is unknown") == words.count("Left out") == 1
    assert "In every pair: Whether the prompt" in words
    assert "and 2 more, with the figures of step-5000 on mbpp+: Left out: 14 problems" in words


def test_labels_in_the_table_stay_text():
    file = grid(
        "a.db", {"x": STEPS["step-4000"], HOSTILE: STEPS["step-1000"], "y": {"mbpp+": ["P"]}}
    )
    shown = evalmill("compare", file, "--fail-if-worse", status=5)
    assert "\x1b" not in shown.stdout + shown.stderr
    assert (
        "<script>" not in evalmill("compare", file, "--max-drop=0", "--markdown", status=5).stdout
    )


def intervals(text):
    return set(re.findall(r"([-+]\d\.\d+)(?:, | to )([-+]\d\.\d+)", " ".join(text.split())))


def corrected(gains):
    assert all(gain["corrected"]["low"] < gain["low"] for gain in gains)
    ends = (gain["corrected"] for gain in gains)
    return {formatting.interval(each["low"], each["high"], sign=True) for each in ends}


def test_a_difference_has_one_interval_in_tables_and_conclusions():
    cells = [make_results(random_table(30, 4, seed=n), id=n, label=f"m{n}") for n in range(3)]
    file, tiers = save(Path("a.db"), *cells), ("plus", "base")
    found = json.loads(evalmill("compare", file, "--json").stdout)["comparisons"]
    gains = [each[tier]["difference"] for each in found for tier in tiers]
    assert intervals(evalmill("compare", file, "--details").stdout) == corrected(gains)

    found = report_json(file)["cells"]
    gains = [
        by[tier] for c in found for by in (c["gain"], c["resampling"]["gain"]) for tier in tiers
    ]
    details = evalmill("report", file, "--details").words.partition("Figures are mean")[2]
    assert intervals(details) == corrected(gains)
    assert "corrected for 3 comparisons" in details
