"""Every run's trace, packed in small groups that the page unpacks when one is opened."""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice

from evalmill.analysis import trace
from evalmill.analysis.as_json import Json
from evalmill.analysis.results import CellResults
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill.wording import plain

# A problem's samples are much alike, so they pack well together.
RUNS_IN_A_PACK = 50


def packed_traces(reader: SweepReader, cells: Sequence[CellResults]) -> Iterator[tuple[str, bytes]]:
    """Each pack's key holds the places of its cell and its problem, and its own."""
    for place, results in enumerate(cells):
        for row, problem in enumerate(results.cell.problems):
            runs = reader.runs(results.cell, problem=problem)
            pack = 0
            while traces := [_run(run, results.cell) for run in islice(runs, RUNS_IN_A_PACK)]:
                packed = zlib.compress(json.dumps(traces, separators=(",", ":")).encode())
                yield f"pack-{place}-{row}-{pack}", base64.b64encode(packed)
                pack += 1


def _run(run: RunRecord, cell: Cell) -> Json:
    return {
        "ending": plain(trace.ending(run)),
        "chosen": run.chosen,
        "path": [[plain(step.node), step.attempt, trace.step_facts(step)] for step in run.path],
        "attempts": [_attempt(attempt, cell) for attempt in run.attempts],
    }


def _attempt(attempt: AttemptRecord, cell: Cell) -> Json:
    return {
        "facts": trace.attempt_facts(attempt),
        "prompt": trace.visible(attempt.prompt),
        "reply": trace.visible(attempt.reply.text),
        "code": trace.visible(attempt.code),
        "checks": [
            [check.title, check.passed, plain(check.result), trace.visible(check.reason)]
            for check in trace.checks(attempt, cell.tiers)
        ],
    }
