"""Commands that read a whole sweep hold a few of its replies at a time."""

import tracemalloc

import pytest
from pyarrow import parquet

from evalmill.reply import Reasoning
from evalmill_cli.exchange import attempt_rows
from tests.support.in_process import evalmill
from tests.support.made_replies import answered, results_of
from tests.support.made_sweeps import save

RUNS, SIZE = 60, 100_000
FORMATS = (
    *("jsonl", "csv", "parquet", "evalplus-samples", "evalplus-results"),
    *("livecodebench-results", "bigcodebench-results"),
)


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    """One problem, with one long reply and with many."""
    thought = Reasoning(f"<think>{'x' * SIZE}</think>", inline=True)
    folder, attempt = tmp_path_factory.mktemp("long"), answered(reasoning=thought)
    return [save(folder / f"{runs}.db", results_of([[attempt] * runs])) for runs in (1, RUNS)]


@pytest.mark.parametrize(
    "command",
    [
        *(f"export SWEEP --format {form} --out out" for form in FORMATS),
        *("report SWEEP", "show SWEEP T/0", "compare SWEEP SWEEP"),
    ],
)
def test_the_replies_are_never_all_in_memory(sweeps, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(attempt_rows, "_CHARACTERS_IN_A_GROUP", 4 * SIZE)
    one, many = (
        [sweep if word == "SWEEP" else word for word in command.split()] for sweep in sweeps
    )
    evalmill(*one)  # What it imports is not counted.
    tracemalloc.start()
    try:
        evalmill(*many)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < RUNS * SIZE / 2


def test_a_parquet_group_is_small_whichever_text_is_long(tmp_path):
    attempt = answered(code="x" * 1_000_000)
    sweep = save(tmp_path / "a.db", results_of([[attempt] * 20]))
    evalmill("export", sweep, "--out", tmp_path / "rows.parquet")
    about = parquet.read_metadata(tmp_path / "rows.parquet")
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    assert about.num_rows == 20
    assert max(group.total_byte_size for group in groups) < 10_000_000
