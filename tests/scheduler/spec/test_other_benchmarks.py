"""Sweeps of published benchmarks and of other test kinds: names, rules, options and refusals."""

import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from evalmill.errors import InputError
from evalmill_scheduler.http.data_folder import sweep_id
from evalmill_scheduler.spec import Submission, limits, read_submission, resolve
from tests.support.kinds_text import contest_row, echo_row, lines, suite_row
from tests.support.sweep_text import TOP, benchmark_text, model, sweep_of

CONTESTS = [
    contest_row(name, [("1\n", "1\n")], [("2\n", "2\n")], date=date)
    for name, date in (("old", "2024-01-01"), ("new", "2025-01-01"))
]


def read(tmp_path, text, rules=None, **options):
    (tmp_path / "s.toml").write_text(text)
    return read_submission(tmp_path / "s.toml", rules, options)


def with_harness(harness, *rows):
    return sweep_of(f'benchmark = "own"\n{model()}[harness]\n{harness}\n', own=lines(*rows))


def test_the_id_of_a_sweep_of_the_last_release_stays(tmp_path):
    (tmp_path / "own.jsonl").write_text(benchmark_text("Own", 1))
    request = read(tmp_path, f'benchmark = "own.jsonl"\n{model()}', "authors").as_json()
    assert sweep_id("s", request) == "s-6677d57c"


def test_a_name_in_any_letter_case_makes_the_same_cells():
    assert sweep_of(f'benchmark = "STARter"\n{model()}') == sweep_of(TOP + model())
    with pytest.raises(InputError, match='has "starter" twice'):
        sweep_of(f'benchmark = ["starter", "Starter"]\n{model()}')


@pytest.mark.parametrize("file", ["mbpp.jsonl", "mbpp", "humaneval.jsonl", "Starter.jsonl"])
def test_a_file_named_like_a_published_benchmark_keeps_its_name_and_problems(tmp_path, file):
    (tmp_path / file).write_text(benchmark_text("Own", 2))
    (cell,) = resolve(read(tmp_path, f'benchmark = "{file}"\n{model()}')).cells
    assert (cell.benchmark.name, len(cell.problems)) == (file.removesuffix(".jsonl"), 2)


def test_the_rules_come_from_the_flag_then_the_benchmark_then_the_sweep(tmp_path):
    def rules_of(text, flag=None):
        return [cell.grading.rules for cell in resolve(read(tmp_path, text, flag)).cells]

    two = 'benchmark = ["starter", { name = "own", grading = { rules = "authors" } }]\n'
    (tmp_path / "own").write_text(benchmark_text("Own", 1))
    for text in (f'rules = "fair"\n{two}{model()}', f'{two}{model()}[grading]\nrules = "fair"'):
        assert rules_of(text) == ["fair", "authors"]
        assert rules_of(text, "fair") == ["fair", "fair"]
        assert rules_of(text, "authors") == ["authors", "authors"]
    with pytest.raises(InputError, match="Keep one"):
        sweep_of(f'rules = "fair"\n{TOP}{model()}[grading]\nrules = "fair"')


def test_an_option_flag_replaces_the_sweeps_own(tmp_path):
    (tmp_path / "c.jsonl").write_text(lines(*CONTESTS))
    text = f'benchmark = {{ name = "c.jsonl", start_date = "2023-01-01" }}\n{model()}'
    (cell,) = resolve(read(tmp_path, text, start_date="2024-06-01")).cells
    assert [problem.task_id for problem in cell.problems] == ["new"]
    assert cell.benchmark_options == {"start_date": "2024-06-01"}
    with pytest.raises(InputError, match="no option of a benchmark"):
        read(tmp_path, text, name="/etc/passwd")
    with pytest.raises(InputError, match="one benchmark"):
        read(tmp_path, f'benchmark = ["starter", "c.jsonl"]\n{model()}', release="v5")


@pytest.mark.parametrize("file", ["c.jsonl", "c.jsonl.gz", "c.parquet"])
def test_a_large_or_parquet_file_is_not_in_the_request(tmp_path, monkeypatch, file):
    text, path = lines(*CONTESTS), tmp_path / file
    if file.endswith(".parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(CONTESTS), path)
    else:
        monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", len(text) - 1)
        path.write_bytes(gzip.compress(text.encode()) if file.endswith(".gz") else text.encode())
    submission = read(tmp_path, f'benchmark = "{file}"\n{model()}')
    assert "Solve" not in json.dumps(submission.as_json())
    (cell,) = resolve(submission).cells
    monkeypatch.undo()
    assert cell.benchmark == sweep_of(f'benchmark = "c"\n{model()}', c=text).cells[0].benchmark


def test_a_file_where_the_scheduler_runs_never_stands_in_for_a_name(tmp_path, monkeypatch):
    (tmp_path / "livecodebench").write_text(benchmark_text("Secret", 1))
    (tmp_path / "copy.jsonl").write_text(lines(*CONTESTS))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIVECODEBENCH_OVERRIDE_PATH", "copy.jsonl")
    for name in ("livecodebench", "LiveCodeBench"):
        (cell,) = sweep_of(f'benchmark = "{name}"\n{model()}').cells
        assert (cell.benchmark.name, cell.problems[0].task_id) == ("livecodebench", "old")


def test_a_request_cannot_name_a_path(tmp_path):
    with pytest.raises(ValueError, match="_paths"):
        Submission.model_validate({"sweep": {}, "_paths": {"a": str(tmp_path)}})


def test_a_benchmarks_notes_are_warnings_once():
    text = benchmark_text("Own", 1).replace("plus_input", "Plus_Input")
    sweep = sweep_of(f'benchmark = "own"\n{model(more="top_p = [0.5, 1]")}', own=text)
    (warning,) = sweep.warnings
    assert "Plus_Input" in warning


@pytest.mark.parametrize("row", [echo_row(0), suite_row()])
def test_repair_with_no_visible_test_is_refused_with_the_choices(row):
    for harness in ("", 'validators = [{ name = "all", validators = ["base-tests"] }]'):
        with pytest.raises(InputError, match=r"only hidden tests.*hidden-tests.*max_attempts = 1"):
            with_harness(harness, row)
    assert sweep_of(f'benchmark = "own"\n{model()}', own=lines(row)).warnings == ()
    for harness in ("max_attempts = 1", 'validators = ["hidden-tests"]', 'validators = ["syntax"]'):
        assert with_harness(harness, row).warnings == ()


def test_a_validator_that_sees_nothing_of_some_problems_is_named():
    (warning,) = with_harness('validators = ["base-tests", "syntax"]', echo_row(0)).warnings
    assert warning.startswith("base-tests passes any program for 1 of the 1 problems")
    (warning,) = with_harness('validators = ["runs"]', *CONTESTS).warnings
    assert warning.startswith("runs checks only the syntax for 2 of the 2")
    with pytest.raises(InputError, match="has scripts or methods"):
        with_harness('validators = [{ name = "tests", code = "assert candidate" }]', *CONTESTS)


def test_agreement_needs_inputs_and_test_code_has_none():
    row = suite_row(public_test="assert half(2) == 1")
    with pytest.raises(InputError, match="agreement has no inputs to run"):
        with_harness('candidates = 2\nselect = "agreement"', row)
    chain = 'candidates = 2\nselect = { name = "chain", selectors = ["base-tests", "agreement"] }'
    (warning,) = with_harness(chain, row).warnings
    assert warning.endswith("their base tests are code.")
    for each in (row, echo_row(0)):
        own = 'candidates = 2\nselect = { name = "agreement", inputs = "own" }'
        assert with_harness(own, each).warnings == ()


def test_selection_needs_something_to_go_by():
    for select in ("", 'select = "agreement"', 'select = "base-tests"'):
        with pytest.raises(InputError, match=r"only hidden tests.*cannot tell one candidate"):
            with_harness(f"candidates = 2\n{select}", echo_row(0))
    for select in ('"own-tests"', '{ name = "agreement", inputs = "own" }'):
        assert with_harness(f"candidates = 2\nselect = {select}", echo_row(0)).warnings == ()
    chain = 'candidates = 2\nselect = { name = "chain", selectors = ["agreement", "judge"] }'
    (warning,) = with_harness(chain, echo_row(0)).warnings
    assert warning.startswith("agreement cannot select for 1 of the 1 problems")


def test_a_trace_with_nothing_to_show_is_named():
    (warning,) = with_harness('repair = "trace"\nvalidators = ["own-tests"]', *CONTESTS).warnings
    assert warning.endswith('Add "base-tests" to validators.')
    (warning,) = with_harness('repair = "trace"', suite_row(public_test="assert half(2)")).warnings
    assert warning.startswith("trace adds nothing for 1 of the 1 problems")
    assert with_harness('repair = "trace"', *CONTESTS).warnings == ()


@pytest.mark.parametrize(
    ("harness", "fix"),
    [
        ('candidates = 2\nselect = "MBR-exec"', 'select = "agreement"'),
        ('candidates = 2\nselect = "codet"', 'select = "own-tests"'),
        ('repair = "self_debug"', 'repair = "trace"'),
        ('repair = "own-tests"', "under `validators`"),
        ('validators = ["agreement"]', "under `select`"),
        ('repair = { name = "conversation", prompt = "{code}" }', "Use {feedback}"),
    ],
)
def test_a_method_under_another_name_or_key_is_shown_its_own(harness, fix):
    with pytest.raises(InputError, match=fix):
        with_harness(harness, *CONTESTS)
