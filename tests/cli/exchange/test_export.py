import csv
import io
import json
import re

import pytest
from pyarrow import parquet

from evalmill.reply import Usage
from tests.support.in_process import evalmill, report_json
from tests.support.made_sweeps import HOSTILE, make_results, save
from tests.support.made_traces import every_call, make_candidates, selecting

TABLE = ["P rP", "B wrs"]


@pytest.fixture
def sweep(tmp_path):
    return save(tmp_path / "a.db", make_results(TABLE))


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_there_is_a_row_for_each_attempt(sweep):
    rows = lines(evalmill("export", sweep).stdout)
    keys = ("task_id", "sample", "attempt", "chosen", "base", "plus", "verdict_kind")
    assert [tuple(row[key] for key in keys) for row in rows] == [
        ("T/0", 0, 1, True, True, True, "passed"),
        ("T/0", 1, 1, False, False, False, "runtime_error"),
        ("T/0", 1, 2, True, True, True, "passed"),
        ("T/1", 0, 1, True, True, False, "passed"),
        ("T/1", 1, 1, True, False, False, "wrong_answer"),
        ("T/1", 1, 2, False, False, False, "runtime_error"),
        ("T/1", 1, 3, False, False, False, "syntax_error"),
    ]


@pytest.mark.slow
def test_parquet_and_jsonl_hold_the_same_calls(tmp_path):
    sweep = save(tmp_path / "a.db", selecting(every_call(f"={HOSTILE}")))
    evalmill("export", sweep, "--calls", "--out", tmp_path / "calls.parquet")
    rows = parquet.read_table(tmp_path / "calls.parquet").to_pylist()
    assert rows == lines(evalmill("export", sweep, "--calls").stdout)
    assert [row["reply"] for row in rows] == [f"={HOSTILE}"] * 7


@pytest.mark.slow
def test_parquet_and_jsonl_hold_the_same_exact_values(tmp_path):
    results = make_results(TABLE, text=f"={HOSTILE}\r\n\0é", usage=Usage(None, 3, None))
    sweep = save(tmp_path / "a.db", results)
    for name in ("rows.parquet", "rows.jsonl"):
        evalmill("export", sweep, "--out", tmp_path / name)
    rows = parquet.read_table(tmp_path / "rows.parquet").to_pylist()
    assert rows == lines((tmp_path / "rows.jsonl").read_text())
    assert (rows[0]["reply"], rows[0]["prompt_tokens"]) == (f"={HOSTILE}\r\n\0é", None)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " \n=1", "＝1"])
def test_a_formula_stays_text_in_csv(tmp_path, text):
    sweep = save(tmp_path / "a.db", make_results(["w"], text=text, label=text))
    (row,) = csv.DictReader(io.StringIO(evalmill("export", sweep, "--format", "csv").stdout))
    assert {row[key] for key in ("cell", "prompt", "reply", "code", "reason")} == {f"'{text}"}
    assert (row["plus"], row["verdict_score"]) == ("false", "0.5")


def test_csv_spells_out_terminal_escapes(tmp_path):
    sweep = save(tmp_path / "a.db", make_results(["w"], text='a,"b"\n\x1b[2J'))
    (row,) = csv.DictReader(io.StringIO(evalmill("export", sweep, "--format", "csv").stdout))
    assert row["reply"] == 'a,"b"\n\\x1b[2J'


def test_samples_are_the_chosen_attempts_or_the_first(sweep):
    def letters(*flags):
        done = evalmill("export", sweep, "--format", "evalplus-samples", *flags)
        return "".join(each["solution"].strip()[-1] for each in lines(done.stdout)), done.stderr

    chosen, warning = letters()
    assert chosen == "PPBw"
    assert "Not comparable with leaderboards" in warning
    assert letters("--baseline") == ("PrBw", "")


def test_exported_results_import_to_the_same_scores(sweep, tmp_path):
    evalmill("export", sweep, "--format", "evalplus-results", "--out", tmp_path / "results.json")
    evalmill("import", tmp_path / "results.json", "--out", tmp_path / "b.db")
    (before,), (after,) = (report_json(path)["cells"] for path in (sweep, tmp_path / "b.db"))
    assert after["baseline"] == before["harness"]
    assert after["benchmark_digest"] == before["benchmark_digest"]


def test_what_the_file_lacks_is_warned_of(tmp_path):
    sweep = save(tmp_path / "a.db", make_results(["P P", "P"], attempts=1, benchmark_size=5))
    warnings = evalmill("export", sweep, "--format", "evalplus-samples").stderr
    assert "Missing 1 of 4 runs" in warnings
    assert "covers 2 of 5 problems" in warnings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format", "evalplus-samples"], "Choose with --cell: 1 'x', 2 'y'."),
        (["--out", "rows.xlsx"], "does not tell the format"),
        (["--out", "a.db", "--format", "csv"], "would overwrite a sweep file"),
        (["--baseline"], "the rows whose attempt is 1"),
        (["--calls", "--format", "evalplus-samples"], "--calls writes a table"),
    ],
)
def test_a_bad_request_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    cells = [make_results(TABLE, id=n, label=label) for n, label in enumerate("xy")]
    sweep = save(tmp_path / "a.db", *cells)
    assert message in evalmill("export", sweep, *arguments, status=2).stderr
    assert list(tmp_path.iterdir()) == [sweep]
    assert len(lines(evalmill("export", sweep, "--cell", "y").stdout)) == 7


def test_rows_name_their_candidate_and_count_their_calls(tmp_path):
    done = evalmill("export", save(tmp_path / "a.db", selecting(every_call())))
    keys = ("attempt", "candidate", "standing", "chosen", "prompt_tokens", "borrowed_prompt_tokens")
    assert [tuple(row[key] for key in keys) for row in lines(done.stdout)] == [
        (1, 1, 0.25, False, 74, 7),
        (2, 2, None, False, 60, 0),
        (3, 2, 1.0, True, 95, 0),
    ]
    assert "include 7 other calls. --calls exports those." in done.stderr


def test_calls_have_a_table_whose_tokens_no_sum_takes_for_an_attempts(tmp_path):
    sweep = save(tmp_path / "a.db", selecting(every_call()))
    calls = lines(evalmill("export", sweep, "--calls").stdout)
    keys = ("attempt", "candidate", "node", "name", "discarded", "helper", "borrowed")
    assert [tuple(calls[at][key] for key in keys) for at in (0, 2, 3, 6)] == [
        (1, None, "Prepare", "tests", False, None, True),
        (3, 2, "Repair", "reflection", False, None, False),
        (3, 2, "Generate", "", True, "large", False),
        (3, None, "Select", "vote", False, None, False),
    ]
    assert (calls[6]["prompt"], calls[6]["reply"]) == ("asked at select/0", "said at select/0")
    shared = set(calls[0]) & set(lines(evalmill("export", sweep).stdout)[0])
    assert not [key for key in shared if key.endswith(("tokens", "cost", "seconds"))]


def test_a_calls_texts_stay_text_in_csv(tmp_path):
    sweep = save(tmp_path / "a.db", selecting(every_call("=1+1")))
    row, *_ = csv.DictReader(
        io.StringIO(evalmill("export", sweep, "--calls", "--format=csv").stdout)
    )
    assert {row[key] for key in ("name", "prompt", "reply")} == {"'=1+1"}


def test_a_sweep_without_calls_says_why_it_has_no_rows(sweep):
    done = evalmill("export", sweep, "--calls", "--format", "csv")
    assert done.stdout.startswith("cell,")
    assert "no rows" in done.stderr


@pytest.mark.parametrize(
    "form",
    ["evalplus-samples", "evalplus-results", "livecodebench-results", "bigcodebench-results"],
)
def test_other_graders_get_the_chosen_candidate_or_the_first(tmp_path, form):
    runs = make_candidates("w P r", [0, 2, 1]), make_candidates("P w B", [0, 0, 1])
    sweep = save(tmp_path / "a.db", selecting(*runs, attempts=1))

    def answers(*flags):
        done = evalmill("export", sweep, "--format", form, *flags)
        return re.findall(r"y \* (\d)  # (\w)\\n\"", done.stdout), "Not comparable" in done.stderr

    assert answers() == ([("2", "P"), ("3", "B")], True)
    assert answers("--baseline") == ([("1", "w"), ("1", "P")], False)
