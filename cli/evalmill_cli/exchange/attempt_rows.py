"""One row an attempt, as JSONL, CSV or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import BinaryIO, get_args

from evalmill.analysis.trace import thinking_of
from evalmill.reply import as_written
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill.wording import plain

# What a spreadsheet would compute, also in the full-width forms that some locales accept.
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
_ROWS_IN_A_GROUP = 10_000
_CHARACTERS_IN_A_GROUP = 8_000_000
_LONG_COLUMNS = ("reason", "verdict_reason", "prompt", "reply", "code", "reasoning")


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


def attempt_rows(reader: SweepReader, cells: Sequence[Cell]) -> Iterator[AttemptRow]:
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
    )


def write_jsonl(rows: Iterable[AttemptRow], file: BinaryIO) -> None:
    for row in rows:
        file.write(json.dumps(vars(row)).encode() + b"\n")


def write_csv(rows: Iterable[AttemptRow], file: BinaryIO) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        writer = csv.writer(text)
        writer.writerow(field.name for field in fields(AttemptRow))
        writer.writerows(map(_inert, vars(row).values()) for row in rows)
    finally:
        text.detach()


def _inert(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return ("'" if _FORMULA.match(value) else "") + plain(value)
    return value


def write_parquet(rows: Iterable[AttemptRow], file: BinaryIO) -> None:
    import pyarrow
    from pyarrow import parquet

    types: dict[object, str] = {str: "string", int: "int64", float: "float64", bool: "bool"}
    schema = pyarrow.schema(
        (field.name, types[(get_args(field.type) or [field.type])[0]])
        for field in fields(AttemptRow)
    )
    # A dictionary would hold a group's texts a second time, and statistics keep some to the end.
    short = [name for name in schema.names if name not in _LONG_COLUMNS]
    options = {"compression": "zstd", "use_dictionary": short, "write_statistics": short}
    with parquet.ParquetWriter(file, schema, **options) as writer:
        for group in _groups(rows):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))
            group.clear()


def _groups(rows: Iterable[AttemptRow]) -> Iterator[list[dict[str, object]]]:
    """A group is held in memory, and thinking can make each row a hundred times as long."""
    group, size = [], 0
    for row in rows:
        group.append(vars(row))
        size += sum(len(value) for value in vars(row).values() if isinstance(value, str))
        if len(group) == _ROWS_IN_A_GROUP or size >= _CHARACTERS_IN_A_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group
