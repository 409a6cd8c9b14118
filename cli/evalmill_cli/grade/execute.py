"""`grade`, from the request to the report."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import typer

from evalmill.analysis.results import CellResults
from evalmill.analysis.summary import summarise
from evalmill.grading import Grader, GradingCache
from evalmill.grading.batch import grade_batch, note_wait
from evalmill.grading.spool import Spool
from evalmill.sweepfile import SweepReader, write_sweep
from evalmill_cli.grade.outputs import check_outputs, write_verdicts
from evalmill_cli.grade.progress import progress
from evalmill_cli.grade.request import GradeRequest
from evalmill_cli.grade.samples_source import SamplesSource
from evalmill_cli.grade.source import Source
from evalmill_cli.grade.sweep_source import SweepSource, is_sweep_file
from evalmill_cli.output.reports import print_document, report_document, summary_json
from evalmill_cli.terminal import print_json, say
from evalmill_sandbox import open_sandbox


def run(request: GradeRequest) -> None:
    try:
        with _interruptible(), ExitStack() as stack:
            spool = stack.enter_context(Spool())
            source: Source
            if is_sweep_file(request.samples):
                source = SweepSource(
                    request, stack.enter_context(SweepReader(request.samples)), spool
                )
            else:
                source = SamplesSource(request, spool)
            check_outputs(request, source.benchmark_files)
            sandbox = asyncio.run(_grade(request, source, spool))
            _finish(request, source, sandbox)
    except KeyboardInterrupt:
        say("Stopped. The verdicts so far are cached, so the same command goes on from here.")
        raise typer.Exit(130) from None


@contextmanager
def _interruptible() -> Iterator[None]:
    """`kill` cleans up as Ctrl-C does, even in a script's background job, which ignores Ctrl-C."""
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    terminate = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, terminate)
        signal.signal(signal.SIGINT, interrupt)


async def _grade(request: GradeRequest, source: Source, spool: Spool) -> str:
    """Returns the fingerprint of the sandbox."""
    settings = source.info.grading
    async with open_sandbox(
        request.sandbox, slots=request.jobs, runtime=request.runtime, notify=say
    ) as sandbox:
        sandbox.on_wait = note_wait
        with closing(GradingCache()) as cache, progress(len(source.jobs)) as on_graded:
            grade = Grader(sandbox, settings, cache=cache).grade
            await grade_batch(
                source.jobs, spool, grade, settings, slots=sandbox.slots, on_graded=on_graded
            )
        return sandbox.fingerprint


def _finish(request: GradeRequest, source: Source, sandbox: str) -> None:
    info, cells = source.info, source.cells()
    if request.out or request.as_json:
        from importlib.metadata import version

        versions = {**info.versions, "evalmill": version("evalmill"), "sandbox": sandbox}
        info = replace(info, versions=versions)
    if request.verdicts:
        write_verdicts(request.verdicts, source.verdict_lines())
    if request.out:
        runs = ((cell.id, run) for cell in cells for run in source.runs(cell, texts=True))
        problems = {cell.id: source.problems(cell) for cell in cells}
        write_sweep(request.out, info, cells, runs, problems, failures=source.failures)
    results = [
        CellResults.of(cell, source.runs(cell, texts=False), source.failures.get(cell.id, ()))
        for cell in cells
    ]
    summary = summarise(info, results)
    if request.as_json:
        print_json(summary_json(summary))
    else:
        print_document(report_document(summary, brief=True))
