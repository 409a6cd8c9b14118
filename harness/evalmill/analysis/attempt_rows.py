"""One row an attempt, for `export` and for a DataFrame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import get_args

from evalmill.analysis.labels import row_of
from evalmill.analysis.trace import thinking_of
from evalmill.reply import as_written
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord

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


def column_types() -> dict[str, object]:
    """Each column's type, where it has a value."""
    return {field.name: (get_args(field.type) or [field.type])[0] for field in fields(AttemptRow)}


def rows_of(reader: SweepReader, cells: Sequence[Cell]) -> Iterator[AttemptRow]:
    for cell in cells:
        for run in reader.runs(cell):
            yield from (_row(cell, run, attempt) for attempt in run.attempts)


def _row(cell: Cell, run: RunRecord, attempt: AttemptRecord) -> AttemptRow:
    grade, verdict, usage, reply = attempt.grade, attempt.verdict, attempt.usage, attempt.reply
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
    )
