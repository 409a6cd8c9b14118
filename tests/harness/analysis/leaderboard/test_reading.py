import gzip
from dataclasses import replace
from pathlib import Path

import pytest

from evalmill.analysis.leaderboard.as_json import leaderboard_json
from evalmill.analysis.summary import summarise_file
from evalmill.settings import GradingSettings
from evalmill.sweepfile import rows
from evalmill.sweepfile.records import FailedRun
from tests.support.made_checkpoints import cell, read_leaderboard
from tests.support.made_sweeps import in_doubt, random_table, save

FORMAT_1 = Path(__file__).parents[3] / "release" / "format1"


@pytest.fixture
def reads(monkeypatch):
    """The times that attempts were read."""
    calls, get_runs = [], rows.get_runs
    monkeypatch.setattr(rows, "get_runs", lambda *a, **k: calls.append(k) or get_runs(*a, **k))
    return calls


def figures(board):
    found = leaderboard_json(board)
    for entry in found["leaderboard"]:
        for score in entry["scores"].values():
            del score["file"]
    return found


@pytest.mark.parametrize("seed", range(5))
def test_the_table_has_the_reports_own_figures_and_reads_no_attempt(tmp_path, reads, seed):
    def made(number):
        table = [*random_table(30, 4, seed=seed + 10 * number), "P t t"]
        failures = [FailedRun("a/30", 3, "timeout", "")]
        results = cell("a", table, f"m{number}", id=number, attempts=3, failures=failures)
        results = in_doubt(results, {"a/3": "an erratum"})
        # Runs beyond what the sweep last asked for stay in its file.
        asked = {"samples": 3, "problems": results.cell.problems[1:]} if seed % 2 else {}
        return replace(results, cell=replace(results.cell, **asked))

    path = save(tmp_path / "a.db", made(1), made(2), grading=GradingSettings(rules="fair"))
    board = read_leaderboard([path])
    assert not reads
    summary = summarise_file(path)
    assert figures(board) == figures(summary.leaderboard)
    scores = [each.findings.harness.pass_at["plus"][1].estimate for each in summary.cells]
    assert [each.score for each in board.columns[0].cells] == scores


@pytest.mark.parametrize("name", ["finished", "half-done"])
def test_a_file_of_format_1_has_its_replies_read_once_and_stays_as_it_is(tmp_path, reads, name):
    path = tmp_path / "old.db"
    path.write_bytes(stored := gzip.decompress((FORMAT_1 / f"{name}.db.gz").read_bytes()))
    first = figures(read_leaderboard([path]))
    assert reads
    reads.clear()
    assert figures(read_leaderboard([path])) == first
    assert not reads
    assert path.read_bytes() == stored
    assert figures(summarise_file(path).leaderboard) == first
