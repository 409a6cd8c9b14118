"""`show`: a problem's runs, and their traces, in the terminal."""

import difflib
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich.padding import Padding
from rich.text import Text

from evalmill.analysis import strategy, tiers, trace
from evalmill.analysis.conclusion import why_not_comparable
from evalmill.analysis.lookup import choose_cells, choose_problem
from evalmill.analysis.results import outcome
from evalmill.errors import InputError
from evalmill.report.document import Heading, Row, Table
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, FailedRun, RunRecord
from evalmill_cli.output.documents import one_line, print_document
from evalmill_cli.terminal import stdout

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_MOST_TELLING = ("repaired", "broken", "wrong", "accepted", "passed")


def show(
    path: Path, wanted: str, cell: str | None, samples: Sequence[int], every: bool, thinking: bool
) -> None:
    with SweepReader(path) as reader:
        cells = reader.cells() if cell is None else choose_cells(reader.cells(), cell, path)
        _show(reader, cells, choose_problem(cells, wanted, path), samples, every, thinking)


def _show(
    reader: SweepReader,
    cells: Sequence[Cell],
    problem: str,
    samples: Sequence[int],
    every: bool,
    thinking: bool,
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
        attempts = max((len(run.attempts) for run in runs), default=1)
        if strategy.checks_hidden_tests(each) and (reason := why_not_comparable(each, attempts)):
            stdout.print(Text(reason, "yellow"))
        if every or samples:
            traced = [run for run in runs if every or run.sample in samples]
        else:
            traced = sorted(runs, key=lambda run: _MOST_TELLING.index(_fate(run, each)))[:1]
        for run in traced:
            (with_texts,) = reader.runs(each, problem=problem, sample=run.sample)
            _print_run(with_texts, each, thinking)
        if len(traced) < len(runs) and not samples:
            stdout.print(Text("\nFor the other traces, add --sample N or --all.", "dim"))
        stdout.print()


def _ended(runs: Sequence[RunRecord], failures: Sequence[FailedRun]) -> set[int]:
    return {run.sample for run in runs} | {failure.sample for failure in failures}


def _fate(run: RunRecord, cell: Cell) -> trace.Fate:
    return trace.fate(run, repairs=strategy.may_retry(cell))


def _fate_text(run: RunRecord, cell: Cell) -> str:
    return (trace.FATES if strategy.may_retry(cell) else trace.PLAIN_FATES)[_fate(run, cell)]


def _overview(
    runs: Sequence[RunRecord], failures: Sequence[FailedRun], samples: Sequence[int], cell: Cell
) -> Table:
    rows = {
        run.sample: [_fate_text(run, cell), " → ".join(map(outcome, run.attempts))] for run in runs
    }
    rows |= {f.sample: [trace.FATES["failed"], f"{f.cause}: {f.detail}"] for f in failures}
    shown = [Row([str(n), *rows[n]]) for n in sorted(rows) if n in samples or not samples]
    nothing = [Row(["", trace.FATES["unfinished"], ""])]
    last = "attempts" if strategy.may_retry(cell) else "outcome"
    return Table(["sample", tiers.headline(cell.tiers), last], shown or nothing)


def _print_run(run: RunRecord, cell: Cell, thinking: bool) -> None:
    title = f"\nSample {run.sample}: {_fate_text(run, cell)}."
    if not strategy.may_retry(cell):
        facts = Text(f"  {trace.attempt_facts(run.attempts[0])}".rstrip(), "not bold dim")
        stdout.print(Text.assemble((title, "bold cyan"), facts))
        _print_attempt(run.attempts[0], None, cell, thinking)
        return
    stdout.print(Text(f"{title} {one_line(trace.ending(run))}".rstrip(), "bold cyan"))
    for number, steps in groupby(run.path, lambda step: step.attempt):
        visits = " → ".join(f"{step.node} ({trace.step_facts(step)})" for step in steps)
        _print_indented(Text(one_line(f"{number}: {visits}"), "dim"), 2)
    for before, attempt in zip((None, *run.attempts), run.attempts, strict=False):
        heading = Text(f"\nAttempt {attempt.number}  ", "bold")
        stdout.print(heading + Text(trace.attempt_facts(attempt), "not bold dim"))
        _print_attempt(attempt, before, cell, thinking)


def _print_attempt(
    attempt: AttemptRecord, before: AttemptRecord | None, cell: Cell, thinking: bool
) -> None:
    _print_part("prompt", Text(trace.visible(attempt.prompt)))
    _print_thinking(attempt, cell, unfolded=thinking)
    _print_part("reply", Text(trace.visible(attempt.reply.text or "(empty)")))
    if before:
        _print_part(f"diff to attempt {before.number}", _diff(before, attempt))
    for check in trace.checks(attempt, cell.tiers):
        style = "green" if check.passed else "red"
        _print_indented(Text(one_line(f"{check.title}: {check.result}"), style), 2)
        _print_indented(Text(trace.visible(check.reason)), 4)


def _print_thinking(attempt: AttemptRecord, cell: Cell, *, unfolded: bool) -> None:
    text = trace.thinking_of(attempt.reply, cell)
    if facts := trace.thinking_facts(attempt.reply, text):
        hint = " · --thinking shows it" if text.strip() and not unfolded else ""
        _print_indented(Text.assemble(("thinking  ", "cyan"), (facts + hint, "dim")), 2)
        if unfolded:
            _print_indented(Text(trace.visible(text), "dim"), 4)


def _print_part(title: str, body: Text) -> None:
    if body:
        _print_indented(Text(title, "cyan"), 2)
        _print_indented(body, 4)


def _print_indented(text: Text, indent: int) -> None:
    """The indent keeps a reply from passing for one of our own lines."""
    if text:
        text.rstrip()
        stdout.print(Padding(text, (0, 0, 0, indent), expand=False), overflow="fold")


def _diff(before: AttemptRecord, after: AttemptRecord) -> Text:
    old, new = (trace.visible(each.code).rstrip("\n").split("\n") for each in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    shown = [Text(line, _DIFF_STYLES.get(line[0], "")) for line in lines]
    return Text("\n").join(shown) or Text("The code is the same.", "dim")
