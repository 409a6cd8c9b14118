"""Sweep files of made-up checkpoints, each with a known result on every problem."""

from evalmill.analysis.leaderboard import distinct_files
from evalmill.settings import ModelSettings
from evalmill_cli.output.sweeps_report import SweepsReport
from tests.support.made_sweeps import make_results, save


def solving(count, of=100, samples=1):
    """The first `count` problems pass, so that a better model loses none."""
    return [" ".join("P" * samples if n < count else "w" * samples) for n in range(of)]


def cell(benchmark, table, row="policy", step=None, **fields):
    problems = tuple(f"{benchmark}/{n}" for n in range(len(table)))
    usual = {
        "attempts": 1,
        "label": f"{benchmark} {row}",
        "benchmark": benchmark,
        "benchmark_digest": benchmark.ljust(64, "0"),
        "problems": problems,
        "model": ModelSettings(name="policy", step=step),
    }
    return make_results(table, row=row, step=step, **usual | fields)


def checkpoint(path, row, step=None, info=None, **tables):
    cells = [
        cell(name, table, row, step, id=number)
        for number, (name, table) in enumerate(tables.items(), 1)
    ]
    return save(path, *cells, **info or {})


def read_leaderboard(paths, by=None):
    """As `report` builds it for several files."""
    files = {path: str(path) for path in distinct_files(paths)}
    return SweepsReport(files, (), by, details=False).leaderboard
