"""Large files that were read before: their problems, kept so that the next start reads no file."""

import functools
import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.benchmarks.reading import Notify, Rows, read_rows
from evalmill.benchmarks.shapes.fields import Reading
from evalmill.files.cache_folder import cache_folder
from evalmill.files.text import size_text
from evalmill.files.writing import whole_file
from evalmill.hashing import content_hash

_LARGE_BYTES = 16 << 20
_DESCRIBED = ("environment", "notes", "origin", "shape")


def read_file(name: str, path: Path, reading: Reading, notify: Notify, hashed: bool) -> Benchmark:
    """With `hashed`, its `origin` is the file's SHA-256."""

    def read() -> Benchmark:
        benchmark = read_rows(name, Rows.of_file(path), reading)
        if not (hashed and path.is_file()):
            return benchmark
        with path.open("rb") as file:
            return replace(benchmark, origin=hashlib.file_digest(file, "sha256").hexdigest())

    if not path.is_file() or path.stat().st_size < _LARGE_BYTES:
        return read()
    choices = (reading.split, reading.tests, reading.task, reading.examples)
    key = content_hash(str(path.resolve()), *choices, hashed)
    index, stamp = cache_folder() / "benchmarks" / f"{key[:32]}.jsonl", _stamp(path)
    known = _load(name, index, stamp)
    if known and all(reading.store.has(part) for each in known.problems for part in each.stored):
        return known
    notify(f"Reading {path.name} ({size_text(path.stat().st_size)}). The next start skips this.")
    benchmark = read()
    if _stamp(path) == stamp:
        _save(benchmark, index, stamp)
    return benchmark


def _stamp(path: Path) -> str:
    """No program can set a file's change time, so no edit goes unnoticed."""
    status = path.stat()
    return content_hash(status.st_size, status.st_mtime_ns, status.st_ctime_ns, _readers())


@functools.cache
def _readers() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(each.read_bytes() for each in sources)).hexdigest()


def _load(name: str, index: Path, stamp: str) -> Benchmark | None:
    with suppress(OSError, ValueError, TypeError, LookupError), index.open("rb") as file:
        head = json.loads(file.readline())
        if head["stamp"] == stamp and len(found := list(map(Problem.from_json, file))) == head["n"]:
            head["notes"] = tuple(head["notes"])
            described = {key: head[key] for key in _DESCRIBED}
            return Benchmark(name, tuple(found), **described)
    return None


def _save(benchmark: Benchmark, index: Path, stamp: str) -> None:
    head = {key: getattr(benchmark, key) for key in _DESCRIBED}
    with suppress(OSError):
        index.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(index) as draft, draft.open("w", encoding="ascii") as file:
            print(json.dumps({**head, "stamp": stamp, "n": len(benchmark.problems)}), file=file)
            file.writelines(f"{problem.to_json()}\n" for problem in benchmark.problems)
