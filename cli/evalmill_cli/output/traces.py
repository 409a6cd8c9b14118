"""`show`: a problem's runs, and their traces, in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from evalmill.analysis import tiers, trace
from evalmill.analysis.conduct import Conduct
from evalmill.analysis.lookup import choose_cells, choose_problem
from evalmill.analysis.results import answer, outcome
from evalmill.errors import InputError
from evalmill.report.document import Heading, Row, Table
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Cell, FailedRun, RunRecord
from evalmill.sweepfile.signs import signs_of
from evalmill_cli.output.documents import print_document
from evalmill_cli.output.run_trace import RunPrinter, Unfolded
from evalmill_cli.terminal import stdout

_MOST_TELLING = ("selected", "repaired", "missed", "broken", "wrong", "accepted", "passed")


def show(
    path: Path,
    wanted: str,
    cell: str | None,
    samples: Sequence[int],
    every: bool,
    unfolded: Unfolded,
) -> None:
    with SweepReader(path) as reader:
        cells = reader.cells() if cell is None else choose_cells(reader.cells(), cell, path)
        _show(reader, cells, choose_problem(cells, wanted, path), samples, every, unfolded)


def _show(
    reader: SweepReader,
    cells: Sequence[Cell],
    problem: str,
    samples: Sequence[int],
    every: bool,
    unfolded: Unfolded,
) -> None:
    found = [
        (
            each,
            list(reader.runs(each, problem=problem, texts=False)),
            [failure for failure in reader.failures(each) if failure.problem == problem],
        )
        for each in cells
        if problem in each.problems
    ]
    present = {sample for _, runs, failures in found for sample in _ended(runs, failures)}
    if absent := set(samples) - present:
        span = f"They go from {min(present)} to {max(present)}." if present else "None has ended."
        raise InputError(f"{problem} has no finished sample {min(absent)}. {span}")
    for each, runs, failures in found:
        if samples and _ended(runs, failures).isdisjoint(samples):
            continue
        overview = _overview(runs, failures, samples, each)
        print_document([Heading(f"{problem} · {each.label}", 1), overview])
        conduct = Conduct.of(each, [signs_of(run) for run in runs])
        if conduct.saw_hidden_tests and (reason := conduct.why_not_comparable):
            stdout.print(Text(reason, "yellow"))
        if every or samples:
            traced = [run for run in runs if every or run.sample in samples]
        else:
            traced = sorted(runs, key=lambda run: _MOST_TELLING.index(_fate(run, each)))[:1]
        for run in traced:
            (with_texts,) = reader.runs(each, problem=problem, sample=run.sample)
            RunPrinter(with_texts, each, unfolded).print(_fate_text(with_texts, each))
        if len(traced) < len(runs) and not samples:
            stdout.print(Text("\nFor the other traces, add --sample N or --all.", "dim"))
        stdout.print()


def _ended(runs: Sequence[RunRecord], failures: Sequence[FailedRun]) -> set[int]:
    return {run.sample for run in runs} | {failure.sample for failure in failures}


def _fate(run: RunRecord, cell: Cell) -> trace.Fate:
    return trace.fate(run, repairs=not Conduct.of(cell).is_plain)


def _fate_text(run: RunRecord, cell: Cell) -> str:
    return trace.fate_texts(Conduct.of(cell))[_fate(run, cell)]


def _overview(
    runs: Sequence[RunRecord], failures: Sequence[FailedRun], samples: Sequence[int], cell: Cell
) -> Table:
    rows = {run.sample: [_fate_text(run, cell), _attempts_text(run)] for run in runs}
    rows |= {f.sample: [trace.FATES["failed"], f"{f.cause}: {f.detail}"] for f in failures}
    shown = [Row([str(n), *rows[n]]) for n in sorted(rows) if n in samples or not samples]
    nothing = [Row(["", trace.FATES["unfinished"], ""])]
    last = "outcome" if Conduct.of(cell).is_plain else "attempts"
    return Table(["sample", tiers.headline(cell.tiers), last], shown or nothing)


def _attempts_text(run: RunRecord) -> str:
    """Under selection, those of the chosen candidate."""
    chosen, ranked = answer(run, "harness").candidate, trace.ranking(run)
    own = " → ".join(outcome(each) for each in run.attempts if each.candidate == chosen)
    if len(ranked) < 2:
        return own
    right = sum(each.grade.plus for each in ranked)
    return f"candidate {chosen}: {own} ({right:,} of {len(ranked):,} right)"
