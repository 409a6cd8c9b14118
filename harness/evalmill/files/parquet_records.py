"""The rows of a user's Parquet file, as the records of a JSONL file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evalmill.errors import InputError
from evalmill.files.json_records import Record
from evalmill.files.text import size_text

_BATCH_BYTES = 8 << 20


def is_parquet(path: Path) -> bool:
    """Only a regular file is looked into: reading a pipe would use it up."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) == b"PAR1"
    return False


def read_parquet(path: Path, source: str, max_bytes: int) -> Iterator[Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            if size > max_bytes:
                raise InputError(
                    f"The {source} unpacks to more than the limit of {size_text(max_bytes)}. "
                    "Check that it is the right file, or split it."
                )
            rows = min(max(file.metadata.num_rows * _BATCH_BYTES // (size + 1), 1), 64)
            batches = file.iter_batches(rows, use_threads=False)
            for number, row in enumerate((row for each in batches for row in each.to_pylist()), 1):
                yield Record(source, number, row, "row")
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"The {source} is a damaged or incomplete Parquet file ({error}). Copy it again."
        ) from None
