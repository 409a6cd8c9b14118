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
# Thinking can be a hundred times its answer. The attempts share this many characters of it.
THINKING_IN_A_PAGE = 40_000_000
_LEAST_THINKING, _MOST_THINKING = 600, 200_000


def packed_traces(reader: SweepReader, cells: Sequence[CellResults]) -> Iterator[tuple[str, bytes]]:
    """Each pack's key holds the places of its cell and its problem, and its own."""
    attempts = sum(len(run.attempts) for results in cells for run in results.all_runs())
    room = min(max(THINKING_IN_A_PAGE // max(attempts, 1), _LEAST_THINKING), _MOST_THINKING)
    for place, results in enumerate(cells):
        for row, problem in enumerate(results.cell.problems):
            runs = reader.runs(results.cell, problem=problem)
            shown = (run_trace(run, results.cell, room) for run in runs)
            pack = 0
            while traces := list(islice(shown, RUNS_IN_A_PACK)):
                packed = zlib.compress(json.dumps(traces, separators=(",", ":")).encode())
                yield f"pack-{place}-{row}-{pack}", base64.b64encode(packed)
                pack += 1


def run_trace(run: RunRecord, cell: Cell, room: int = _MOST_THINKING) -> Json:
    """`room` is the characters of thinking that an attempt may keep."""
    return {
        "ending": plain(trace.ending(run)),
        "chosen": run.chosen,
        "path": [[plain(step.node), step.attempt, trace.step_facts(step)] for step in run.path],
        "attempts": [_attempt(attempt, cell, room) for attempt in run.attempts],
    }


def _attempt(attempt: AttemptRecord, cell: Cell, room: int) -> Json:
    return {
        "facts": trace.attempt_facts(attempt),
        "prompt": trace.visible(attempt.prompt),
        **_thinking(attempt, cell, room),
        "reply": trace.visible(attempt.reply.text),
        "code": trace.visible(attempt.code),
        "checks": [
            [check.title, check.passed, plain(check.result), trace.visible(check.reason)]
            for check in trace.checks(attempt, cell.tiers)
        ],
    }


def _thinking(attempt: AttemptRecord, cell: Cell, room: int) -> Json:
    text = trace.thinking_of(attempt.reply, cell)
    if not (facts := trace.thinking_facts(attempt.reply, text)):
        return {}
    if len(text) > room:
        half = room // 2
        gap = f"{len(text) - 2 * half:,} characters are left out"
        text = f"{text[:half]}\n\n[{gap}. `evalmill show --thinking` has all.]\n\n{text[-half:]}"
    return {"thinking": [facts, trace.visible(text)]}
