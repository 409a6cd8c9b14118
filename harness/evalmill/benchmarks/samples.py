"""Samples in the formats of EvalPlus and human-eval."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalmill.benchmarks.jsonl import task_id_of
from evalmill.errors import InputError
from evalmill.files.json_records import Record, read_records
from evalmill.files.text import read_lines, read_text
from evalmill.wording import natural_order

MAX_FILE_BYTES = 8 << 30
MAX_SAMPLE_BYTES = 16 << 20
MAX_SAMPLES = 1_000_000


@dataclass(frozen=True)
class Sample:
    """A reply made elsewhere. It `continues` the prompt or not; `place` is its file and line."""

    task_id: str
    reply: str
    continues: bool
    place: str


def read_samples(path: Path) -> Iterator[Sample]:
    """The samples of a JSONL file or of EvalPlus's folder layout, one at a time, in order."""
    count = 0
    for count, sample in enumerate(_in_folder(path) if path.is_dir() else _in_file(path), 1):
        if count > MAX_SAMPLES:
            raise InputError(
                f"{path} has more than the limit of {MAX_SAMPLES:,} samples. Split it."
            )
        yield sample
    if not count and path.is_dir():
        raise InputError(
            f"The folder {path} holds no samples. It needs a folder for each problem, with a file "
            "for each sample, such as HumanEval_0/0.py."
        )
    if not count:
        raise InputError(f"The samples file {path} is empty. It needs one JSON object a line.")


def _in_file(path: Path) -> Iterator[Sample]:
    lines = read_lines(
        path, what="samples file", max_bytes=MAX_FILE_BYTES, max_line_bytes=MAX_SAMPLE_BYTES
    )
    return map(_sample, read_records(lines, f"samples file {path}"))


def _sample(record: Record) -> Sample:
    task_id = task_id_of(record)
    # A table of both kinds, saved as JSONL, has null under the other key.
    keys = [key for key in ("solution", "completion") if record.fields.get(key) is not None]
    if not keys:
        raise record.error(
            'it needs a string under "solution" (a whole program or reply) or "completion" '
            '(what follows the prompt). Write "" for a model that said nothing.'
        )
    place = f"{record.source}, line {record.line}"
    return Sample(task_id, record.text(keys[0]), keys[0] == "completion", place)


def _in_folder(path: Path) -> Iterator[Sample]:
    for folder in filter(Path.is_dir, _visible_entries(path)):
        for file in _visible_entries(folder):
            if file.suffix == ".py" and file.is_file():
                reply = read_text(file, what="sample", max_bytes=MAX_SAMPLE_BYTES)
                yield Sample(folder.name, reply, False, f"sample {file}")


def _visible_entries(folder: Path) -> list[Path]:
    try:
        names = sorted((each.name for each in folder.iterdir()), key=natural_order)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from None
    return [folder / name for name in names if name[0] != "."]
