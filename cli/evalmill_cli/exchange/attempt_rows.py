"""One row an attempt or a call, as JSONL, CSV or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from evalmill.analysis.attempt_rows import LONG_COLUMNS, Row, column_types
from evalmill.wording import plain

# What a spreadsheet would compute, also in the full-width forms that some locales accept.
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
_ROWS_IN_A_GROUP = 10_000
_CHARACTERS_IN_A_GROUP = 8_000_000


def write_jsonl(kind: type[Row], rows: Iterable[Row], file: BinaryIO) -> None:
    for row in rows:
        file.write(json.dumps(vars(row)).encode() + b"\n")


def write_csv(kind: type[Row], rows: Iterable[Row], file: BinaryIO) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        writer = csv.writer(text)
        writer.writerow(column_types(kind))
        writer.writerows(map(_inert, vars(row).values()) for row in rows)
    finally:
        text.detach()


def _inert(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return ("'" if _FORMULA.match(value) else "") + plain(value)
    return value


def write_parquet(kind: type[Row], rows: Iterable[Row], file: BinaryIO) -> None:
    import pyarrow
    from pyarrow import parquet

    types: dict[object, str] = {str: "string", int: "int64", float: "float64", bool: "bool"}
    schema = pyarrow.schema((name, types[its]) for name, its in column_types(kind).items())
    # A dictionary would hold a group's texts a second time, and statistics keep some to the end.
    short = [name for name in schema.names if name not in LONG_COLUMNS]
    options = {"compression": "zstd", "use_dictionary": short, "write_statistics": short}
    with parquet.ParquetWriter(file, schema, **options) as writer:
        for group in _groups(rows):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))
            group.clear()


def _groups(rows: Iterable[Row]) -> Iterator[list[dict[str, object]]]:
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
