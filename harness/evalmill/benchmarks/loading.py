"""From a benchmark's name or path to its problems."""

import difflib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from evalmill.benchmarks import builtin
from evalmill.benchmarks.jsonl import read_benchmark
from evalmill.benchmarks.problem import Benchmark
from evalmill.errors import InputError

_BUILT_IN: dict[str, Callable[[], Benchmark | Path]] = {
    "humaneval+": builtin.humaneval_plus,
    "mbpp+": builtin.mbpp_plus,
    "starter": builtin.starter,
}
NAMED = tuple(_BUILT_IN)


def load_benchmark(name_or_path: str, *, relative_to: Path | None = None) -> Benchmark:
    """A registered name comes before a file of that name; write `./starter` for the file."""
    if name_or_path in _BUILT_IN:
        found = _BUILT_IN[name_or_path]()
        if isinstance(found, Benchmark):
            return replace(found, name=name_or_path)
        return read_benchmark(name_or_path, found)
    path = (relative_to or Path()) / Path(name_or_path).expanduser()
    if not path.exists():
        near = difflib.get_close_matches(name_or_path.lower(), NAMED, n=1)
        raise InputError(f"No benchmark {name_or_path}. {near}")
    return read_benchmark(path.name.removesuffix(".gz").removesuffix(".jsonl"), path)
