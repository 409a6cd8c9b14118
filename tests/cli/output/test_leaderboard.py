import json
import re

import pytest

from evalmill.benchmarks.reading import Rows, read_rows
from evalmill.benchmarks.shapes.fields import Reading
from evalmill.sweepfile.records import Stop, tags_of
from tests.support.in_process import evalmill
from tests.support.made_checkpoints import cell, checkpoint, solving
from tests.support.made_sweeps import HOSTILE, save


@pytest.fixture
def files(tmp_path):
    solved = {1000: 20, 2000: 40, 3000: 70, 4000: 69, 5000: 50}
    return [
        checkpoint(tmp_path / f"{step}.db", f"step-{step}", step, a=solving(n), b=solving(n - 10))
        for step, n in solved.items()
    ]


def test_many_files_give_one_short_table_and_the_details_when_asked(files, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    lines = evalmill("report", *files).stdout.splitlines()
    assert lines[0].split() == ["model", "a", "b", "average", "tokens"]
    assert [line.split()[0][5] for line in lines[1:6]] == list("34521")
    assert len(lines) < 20
    assert "Choose step-3000" in " ".join(lines)
    assert "pass@1 on the plus tests is 0.700" in evalmill("report", *files, "--details").words


def test_one_file_of_many_models_is_as_short(tmp_path, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    cells = [cell(b, solving(n), f"m{n}", id=n + ord(b)) for b in "ab" for n in range(10, 60, 10)]
    assert len(evalmill("report", save(tmp_path / "a.db", *cells)).stdout.splitlines()) < 22


def test_the_json_has_the_leaderboard_best_first(files):
    found = json.loads(evalmill("report", *files, "--json").stdout)
    top = [(e["label"], round(e["average"], 9), e["tied_with_best"]) for e in found["leaderboard"]]
    assert top[:3] == [
        ("step-3000", 0.65, True),
        ("step-4000", 0.64, True),
        ("step-5000", 0.45, False),
    ]
    assert found["leaderboard"][0]["scores"]["b"]["file"] == str(files[2])
    assert found["sweeps"] is None
    whole = json.loads(evalmill("report", *files, "--json", "--details").stdout)
    assert whole["sweeps"][0] == json.loads(evalmill("report", files[0], "--json").stdout)


def test_a_narrow_terminal_puts_an_interval_under_its_figure(files, monkeypatch):
    monkeypatch.setattr("evalmill_cli.terminal.stdout._width", 75)
    monkeypatch.setenv("COLUMNS", "75")
    text = evalmill("report", *files).stdout
    assert re.search(r"(?m)^step-3000 +0.700 +0.600 +0.650 +100 +best\n +(\[\S+ \S+\] +){3}$", text)


@pytest.mark.parametrize(("models", "tables"), [(1, 1), (4, 1), (20, 3)])
def test_seven_languages_fit_80_columns_with_every_figure_whole(
    tmp_path, monkeypatch, models, tables
):
    monkeypatch.setattr("evalmill_cli.terminal.stdout._width", 80)
    monkeypatch.setenv("COLUMNS", "80")
    languages = ["cpp", "java", "javascript", "typescript", "rust", "go", "bash"]
    cells = [
        cell(f"multipl-e {name}", solving(20 + m + n), f"coder-{m}", id=10 * m + n)
        for m in range(models)
        for n, name in enumerate(languages)
    ]
    text = evalmill("report", save(tmp_path / "a.db", *cells)).stdout
    board = text.partition("Figures are")[0]
    assert max(map(len, board.splitlines())) <= 80
    assert len(re.findall(r"\[0\.\d{3}, 0\.\d{3}\]", board.partition("Choose")[0])) == 8 * models
    assert board.count("coder-0 ") == tables
    assert all(name in board for name in languages)


def test_a_bad_file_among_many_is_named(files, tmp_path):
    (bad := tmp_path / "bad.db").write_text("half a download")
    assert "bad.db is not a sweep file" in " ".join(
        evalmill("report", *files, bad, status=2).stderr.split()
    )


def test_labels_and_tags_stay_text(tmp_path):
    tags = {HOSTILE: (HOSTILE,)}
    cells = [cell("a", ["P"], f"{HOSTILE}{n}", id=n, column=HOSTILE, tags=tags) for n in (1, 2)]
    text = evalmill("report", save(tmp_path / "a.db", *cells), "--by", HOSTILE).stdout
    assert r"\x1b[2J" in text and not re.search("[\x1b\x07\u202e]", text)


@pytest.fixture
def tagged(tmp_path):
    fields = [
        {"difficulty": "hard", "date": "2025-01-31T10:00:00", "tags": {"team": "search", "x": []}},
        {"difficulty": "easy", "date": "2025/01/02", "tags": ["graphs"]},
        {"difficulty": "easy", "date": "2024-12-30"},
        {"tags": 7},
    ]
    rows = [{"task_id": n, "prompt": "f", "test": "assert f()", **f} for n, f in enumerate(fields)]
    text = "\n".join(map(json.dumps, rows))
    problems = read_rows("a", Rows.of_text("a", text), Reading(None)).problems
    tags = tags_of([each.tags for each in problems])
    return save(tmp_path / "a.db", cell("a", ["w w", "P P", "P w", "P P"], tags=tags))


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("difficulty", [("easy", 2, 0.75), ("hard", 1, 0), ("(none)", 1, 1)]),
        ("month", [("2024-12", 1, 0.5), ("2025-01", 2, 0.5), ("(none)", 1, 1)]),
        ("date", [("2024-12", 1, 0.5), ("2025-01", 2, 0.5), ("(none)", 1, 1)]),
        ("team", [("search", 1, 0), ("(none)", 3, 2.5 / 3)]),
        ("graphs", [("yes", 1, 1), ("(none)", 3, 0.5)]),
    ],
)
def test_any_report_is_sliced_by_a_tag(tagged, tag, expected):
    slices = json.loads(evalmill("report", tagged, "--by", tag, "--json").stdout)["by"]["slices"]
    assert [(s["value"], s["problems"], s["scores"]["policy"]["mean"]) for s in slices] == expected
    value, problems, mean = expected[0]
    assert f"{value} {problems} {mean:.3f} [" in evalmill("report", tagged, "--by", tag).words


def test_a_file_without_the_tag_is_sliced_by_anothers(tagged, tmp_path):
    other = save(tmp_path / "b.db", cell("a", ["P", "w", "w", "w"], "other"))
    found = json.loads(evalmill("report", tagged, other, "--by", "difficulty", "--json").stdout)
    assert [each["scores"]["other"]["mean"] for each in found["by"]["slices"]] == [0, 1, 0]


def test_slices_say_which_cells_are_unfinished_or_stopped(tagged, tmp_path):
    stops = (Stop("better", "policy", "key", 0.5, 0.1, 0.9, 2),)
    begun = cell("a", ["P", "P", "", ""], "begun")
    ended = cell("a", ["P", "P", "", ""], "ended", id=2, stops=stops)
    other = save(tmp_path / "b.db", begun, ended)
    sliced = evalmill("report", tagged, other, "--by", "difficulty").words.partition("a by")[2]
    assert "begun (50% done)" in sliced
    assert "Stopped early, so with no score to slice: ended." in sliced


def test_an_unknown_tag_names_those_that_there_are(tagged, files):
    assert (
        'Did you mean "difficulty"'
        in evalmill("report", tagged, "--by", "Dificulty", status=2).stderr
    )
    assert "No problem here has a tag" in evalmill("report", *files, "--by", "x", status=2).stderr
