"""One row an attempt, or one for each other call, for `export` and for a DataFrame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import get_args

from evalmill.analysis.labels import row_of
from evalmill.analysis.outline import is_discarded
from evalmill.analysis.trace import thinking_of
from evalmill.reply import as_written
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, CallRecord, Cell, RunRecord
from evalmill.sweepfile.run_journal import borrowed_usage

LONG_COLUMNS = ("reason", "verdict_reason", "prompt", "reply", "code", "reasoning")


@dataclass(frozen=True)
class AttemptRow:
    """An exported attempt. Its fields are the columns, in order, and are only ever added to."""

    cell: str
    benchmark: str
    model: str | None
    task_id: str
    sample: int
    attempt: int
    chosen: bool
    degraded: bool
    stop_reason: str
    base: bool
    plus: bool
    kind: str
    reason: str
    verdict_passed: bool | None
    verdict_kind: str | None
    verdict_score: float | None
    verdict_reason: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    cost: float | None
    seconds: float | None
    finish_reason: str | None
    transport_retries: int
    prompt: str
    reply: str
    code: str
    doubt: str
    reasoning: str | None
    reasoning_tokens: int | None
    label: str
    step: int | None
    candidate: int
    standing: float | None
    helper: str | None
    borrowed_prompt_tokens: int | None
    borrowed_completion_tokens: int | None
    borrowed_cost: float | None


@dataclass(frozen=True)
class CallRow:
    """An exported call that is no attempt. Its fields are only ever added to.

    What it spent is in its attempt's row too. Under other names, a sum over both counts it once.
    """

    cell: str
    benchmark: str
    model: str | None
    task_id: str
    sample: int
    attempt: int
    candidate: int | None
    node: str
    name: str
    discarded: bool
    helper: str | None
    borrowed: bool
    call_prompt_tokens: int | None
    call_completion_tokens: int | None
    call_cost: float | None
    call_seconds: float
    finish_reason: str | None
    prompt: str
    reply: str
    reasoning: str | None
    call_reasoning_tokens: int | None
    label: str
    step: int | None


Row = AttemptRow | CallRow


def column_types(kind: type[Row]) -> dict[str, object]:
    """Each column's type, where it has a value."""
    return {field.name: (get_args(field.type) or [field.type])[0] for field in fields(kind)}


def rows_of(reader: SweepReader, cells: Sequence[Cell], kind: type[Row]) -> Iterator[Row]:
    for cell in cells:
        for run in reader.runs(cell):
            if kind is CallRow:
                yield from (_call_row(cell, run, call) for call in run.calls)
            else:
                yield from (_row(cell, run, attempt) for attempt in run.attempts)


def _row(cell: Cell, run: RunRecord, attempt: AttemptRecord) -> AttemptRow:
    grade, verdict, usage, reply = attempt.grade, attempt.verdict, attempt.usage, attempt.reply
    borrowed = borrowed_usage(run, attempt)
    return AttemptRow(
        cell=cell.label,
        benchmark=cell.benchmark,
        model=cell.model.name if cell.model else None,
        task_id=run.problem,
        sample=run.sample,
        attempt=attempt.number,
        chosen=attempt.number == run.chosen,
        degraded=run.degraded,
        stop_reason=run.stop_reason,
        base=grade.base,
        plus=grade.plus,
        kind=grade.kind,
        reason=grade.reason,
        verdict_passed=verdict.passed if verdict else None,
        verdict_kind=verdict.kind if verdict else None,
        verdict_score=verdict.score if verdict else None,
        verdict_reason=verdict.reason if verdict else None,
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
        cost=usage.cost,
        seconds=attempt.seconds if cell.model else None,
        finish_reason=reply.finish_reason,
        transport_retries=reply.transport_retries,
        prompt=attempt.prompt,
        reply=as_written(reply),
        code=attempt.code,
        doubt=grade.doubt,
        reasoning=thinking_of(reply, cell) if reply.reasoning else None,
        reasoning_tokens=reply.reasoning.tokens if reply.reasoning else None,
        label=row_of(cell),
        step=cell.step,
        candidate=attempt.candidate,
        standing=attempt.standing,
        helper=attempt.model or None,
        borrowed_prompt_tokens=borrowed.prompt_tokens,
        borrowed_completion_tokens=borrowed.completion_tokens,
        borrowed_cost=borrowed.cost,
    )


def _call_row(cell: Cell, run: RunRecord, call: CallRecord) -> CallRow:
    reply, for_all = call.reply, call.node in ("Prepare", "Select")
    return CallRow(
        cell=cell.label,
        benchmark=cell.benchmark,
        model=cell.model.name if cell.model else None,
        task_id=run.problem,
        sample=run.sample,
        attempt=call.attempt,
        candidate=None if for_all else run.attempts[call.attempt - 1].candidate,
        node=call.node,
        name=call.name,
        discarded=is_discarded(call),
        helper=call.model or None,
        borrowed=call.borrowed,
        call_prompt_tokens=reply.prompt_tokens,
        call_completion_tokens=reply.completion_tokens,
        call_cost=reply.cost,
        call_seconds=call.seconds,
        finish_reason=reply.finish_reason,
        prompt=call.prompt,
        reply=as_written(reply),
        reasoning=thinking_of(reply, cell) if reply.reasoning else None,
        call_reasoning_tokens=reply.reasoning.tokens if reply.reasoning else None,
        label=row_of(cell),
        step=cell.step,
    )
