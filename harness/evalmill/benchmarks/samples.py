"""Samples in the layouts that the benchmarks' own tools write."""

import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes.fields import task_id_of
from evalmill.errors import InputError
from evalmill.files.json_records import MAX_DOCUMENT_BYTES, Record, brief, read_records
from evalmill.files.text import read_lines, read_text, size_text
from evalmill.reply import Reasoning, Reply
from evalmill.wording import natural_order

MAX_FILE_BYTES = 8 << 30
MAX_SAMPLE_BYTES = 16 << 20
MAX_SAMPLES = 1_000_000

# In each, the first that a row has filled is the one that counts.
_ID_FIELDS = ("task_id", "question_id", "problem_id", "id")
_ONE_SAMPLE = ("solution", "completion", "raw_solution")
_SEVERAL_SAMPLES = ("output_list", "code_list", "gen_solutions", "solutions")
_OF_MULTIPL_E = ("completions", "generation")
SAMPLE_FIELDS = (*_ONE_SAMPLE, *_SEVERAL_SAMPLES, *_OF_MULTIPL_E)
_FENCE = "```"
_LONGEST_FINISH_REASON = 100

_Error = Callable[[str], InputError]


@dataclass(frozen=True)
class Sample:
    """A reply made elsewhere. It `continues` the prompt or not; `place` is its file and line.

    `extracted` says that it is code alone, which some tool has already taken from a reply.
    `reasoning` is what the server gave apart from it. One that `has_prompt` may begin with that.
    """

    task_id: str
    reply: str
    continues: bool
    place: str
    extracted: bool = False
    reasoning: str | None = None
    finish_reason: str | None = None
    language: str = ""
    has_prompt: bool = False

    def as_reply(self) -> Reply:
        closed = bool(self.reply.strip()) or self.finish_reason != "length"
        # An empty field beside a reply that was cut off does not show that its thinking was parsed.
        parsed = self.reasoning or (self.reasoning == "" and self.finish_reason != "length")
        thought = Reasoning(self.reasoning or "", closed=closed) if parsed else None
        return Reply(self.reply, finish_reason=self.finish_reason, reasoning=thought)


def read_samples(path: Path, lines: Iterator[str] | None = None) -> Iterator[Sample]:
    """The samples of a JSONL file, or of EvalPlus's or MultiPL-E's folder, one at a time, in order.

    `lines` are the file's, if it is open already.
    """
    count = 0
    found = _in_folder(path) if path.is_dir() else _in_file(path, lines)
    for count, sample in enumerate(found, 1):
        if count > MAX_SAMPLES:
            raise too_many(path)
        yield sample
    if not count and path.is_dir():
        raise InputError(
            f"The folder {path} holds no samples. It needs a folder for each problem, with a file "
            "for each sample, such as HumanEval_0/0.py, or MultiPL-E's NAME.json.gz for each."
        )
    if not count:
        raise InputError(f"The samples file {path} is empty. It needs one JSON object a line.")


def too_many(path: Path) -> InputError:
    return InputError(f"{path} has more than the limit of {MAX_SAMPLES:,} samples. Split it.")


def _in_file(path: Path, lines: Iterator[str] | None) -> Iterator[Sample]:
    # `json.dump` writes a whole array on one line.
    lines = lines or read_lines(
        path, what="samples file", max_bytes=MAX_FILE_BYTES, max_line_bytes=MAX_DOCUMENT_BYTES
    )
    for record in read_records(lines, f"samples file {path}"):
        for row in _rows(record):
            language = _string(row, "language")
            for sample in _samples(row):
                if len(sample.reply) > MAX_SAMPLE_BYTES:
                    raise row.error(
                        f"it is longer than the limit of {size_text(MAX_SAMPLE_BYTES)} a sample. "
                        "Shorten or remove it."
                    )
                yield replace(sample, language=language) if language else sample


def _rows(record: Record) -> list[Record]:
    """The record itself, unless it is the one object of APPS: from problem numbers to programs."""
    if not record.fields or not all(key.isdecimal() for key in record.fields):
        return [record]
    return [
        replace(record, fields={"id": key, "code_list": [code] if isinstance(code, str) else code})
        for key, code in record.fields.items()
    ]


def _samples(row: Record) -> list[Sample]:
    task_id, place = _task_id(row), f"{row.source}, line {row.line}"
    # "solutions" are APPS's own, if a model's are beside them: they never stand in for those.
    key = _first(row, *_ONE_SAMPLE, *_SEVERAL_SAMPLES[:-1])
    key = key or _first(row, *_OF_MULTIPL_E) or _first(row, _SEVERAL_SAMPLES[-1])
    if key is None:
        raise row.error(
            'it needs a string under "solution" (a whole program or reply) or "completion" '
            '(what follows the prompt), or a list of them under "output_list" or "code_list". '
            'Write "" for a model that said nothing.'
        )
    if key == "generation":
        return [Sample(task_id, row.text(key), False, place, has_prompt=True)]
    if key == "completions":
        # A row without its prompt's text holds whole programs.
        continues = row.fields.get("prompt") != ""
        texts = _texts(row.fields, key, row.error)
        return [Sample(task_id, text, continues, place, has_prompt=True) for text in texts]
    if key in _ONE_SAMPLE:
        text = row.text(key)
        bare = key == "solution" and _FENCE not in text
        thought, ended = (
            _string(row, "reasoning", "reasoning_content"),
            _string(row, "finish_reason"),
        )
        # Each sample in memory would have its own copy of the word.
        ended = sys.intern(ended[:_LONGEST_FINISH_REASON]) if ended else None
        return [Sample(task_id, text, key == "completion", place, bare, thought, ended)]
    if key != "output_list":
        codes = _texts(row.fields, key, row.error)
        return [Sample(task_id, code, False, place, True) for code in codes]
    pairs = replies_and_code(row.fields, row.error)
    return [
        Sample(task_id, reply, False, place, is_extracted(reply, code)) for reply, code in pairs
    ]


def replies_and_code(fields: Mapping[str, Any], error: _Error) -> list[tuple[str, str]]:
    """The samples of a row of LiveCodeBench, each with the code that was taken from it."""
    replies, codes = (_texts(fields, key, error) for key in ("output_list", "code_list"))
    if replies and codes and len(replies) != len(codes):
        raise error('"output_list" and "code_list" must be lists of one length.')
    pairs = zip(replies or codes, codes or [""] * len(replies), strict=True)
    return [(code if code.strip() and not reply.strip() else reply, code) for reply, code in pairs]


def is_extracted(reply: str, code: str) -> bool:
    """Code made elsewhere, and a base model's, is stored as its own reply."""
    return bool(code) and reply.strip() == code.strip()


def needs_fences(problem: Problem) -> bool:
    """Whether its authors' rule for replies would find nothing in code that is `extracted`."""
    return bool(problem.options.get("authors", {}).get("last_fences"))


def _texts(fields: Mapping[str, Any], key: str, error: _Error) -> list[str]:
    """A list of programs. APPS packs its lists as JSON text, and CodeRL's hold objects."""
    given = value = fields.get(key)
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value or "[]")
    if value is None:
        return []
    if isinstance(value, list):
        texts = [each.get("code") if isinstance(each, dict) else each or "" for each in value]
        if all(isinstance(text, str) for text in texts):
            return [str(text) for text in texts]
    raise error(f'"{key}" must be a list of strings, not {brief(given)}.')


def _task_id(row: Record) -> str:
    if (key := _first(row, *_ID_FIELDS)) is None:
        return task_id_of(row, "name" if row.has("name") and row.has("language") else "task_id")
    value = row.fields[key]
    # pandas writes a column of whole numbers as 1.0 once any row lacks one.
    whole = type(value) is int or (type(value) is float and value.is_integer())
    return task_id_of(replace(row, fields={"task_id": int(value) if whole else row.text(key)}))


def _first(row: Record, *keys: str) -> str | None:
    """A table of several kinds of row has null, NaN or a blank under the other keys."""
    present = [key for key in keys if row.has(key) and not _is_nan(row.fields[key])]
    filled = (key for key in present if not _is_blank(row.fields[key]))
    return next(filled, present[0] if present else None)


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _is_blank(value: object) -> bool:
    if isinstance(value, list):
        return all(each is None or (isinstance(each, str) and not each.strip()) for each in value)
    return isinstance(value, str) and not value.strip()


def _string(row: Record, *keys: str) -> str | None:
    """Other tools have these keys too, so what is not a string is no error."""
    found = [value for key in keys if isinstance(value := row.fields.get(key), str)]
    return max(found, key=len, default=None)


def _in_folder(path: Path) -> Iterator[Sample]:
    entries = _visible_entries(path)
    if not any(map(Path.is_dir, entries)):
        for file in entries:
            if file.name.endswith(".json.gz") and not file.name.endswith(".results.json.gz"):
                yield from _in_file(file, None)
    for folder in filter(Path.is_dir, entries):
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
