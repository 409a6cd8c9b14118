"""A run's trace, as the page shows it."""

from dataclasses import replace

from evalmill.analysis import trace
from evalmill.analysis.as_json import Json
from evalmill.analysis.strategy import may_retry
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill.wording import plain

# Thinking can be a hundred times its answer. The attempts share this many characters of it.
THINKING_IN_A_PAGE = 40_000_000
_LEAST_THINKING, _MOST_THINKING = 600, 200_000


def thinking_room(attempts: int) -> int:
    """The characters of thinking that each of a page's attempts may keep."""
    return min(max(THINKING_IN_A_PAGE // max(attempts, 1), _LEAST_THINKING), _MOST_THINKING)


def run_trace(run: RunRecord, cell: Cell, room: int = _MOST_THINKING) -> Json:
    if len(run.attempts) == 1 and not may_retry(cell):
        # No check and no node decided anything here, so the grade says it all.
        graded = replace(run.attempts[0], verdict=None)
        return {"ending": "", "chosen": 1, "path": [], "attempts": [_attempt(graded, cell, room)]}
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
