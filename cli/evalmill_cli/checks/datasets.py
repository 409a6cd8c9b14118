"""The named benchmarks, and whether this machine has each. Nothing is read or downloaded."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from evalmill.benchmarks.evalplus_data import HUMANEVAL, MBPP
from evalmill.benchmarks.loading import Options, installed_benchmarks, is_published
from evalmill.benchmarks.published import PUBLISHED

State = Literal["here", "download", "missing", "plugin"]

_EVALPLUS = {
    "humaneval+": (HUMANEVAL, "HumanEval with EvalPlus's added tests"),
    "mbpp+": (MBPP, "MBPP with EvalPlus's added tests"),
}


@dataclass(frozen=True)
class NamedBenchmark:
    """`options` has their defaults, and `variable` is the one that can name a local copy."""

    name: str
    summary: str
    state: State
    variable: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)

    def details(self) -> Iterator[str]:
        if self.options:
            each = (f"{name}={value}" if value else name for name, value in self.options.items())
            yield f"options: {', '.join(each)}"
        if self.variable:
            path = os.environ.get(self.variable)
            yield f"local copy: {self.variable}" + (f"={path}" if path else "")


def named_benchmarks() -> list[NamedBenchmark]:
    return list(map(named_benchmark, installed_benchmarks()))


def named_benchmark(name: str, options: Options = None) -> NamedBenchmark:
    if is_published(name):
        its = PUBLISHED[name]
        state = _state(its.variable, its.needs_download(options))
        return NamedBenchmark(name, its.summary, state, its.variable, dict(its.options))
    if name in _EVALPLUS:
        dataset, summary = _EVALPLUS[name]
        state = _state(dataset.variable, dataset.needs_download())
        return NamedBenchmark(name, summary, state, dataset.variable)
    if name == "starter":
        return NamedBenchmark(name, "A few small functions that come with evalmill", "here")
    return NamedBenchmark(name, "Added by another package", "plugin")


def _state(variable: str, needs_download: bool) -> State:
    path = os.environ.get(variable)
    # Unlike pathlib's, these two do not raise on an unknown user or an overlong name.
    if path and not os.path.exists(os.path.expanduser(path)):  # noqa: PTH110, PTH111
        return "missing"
    return "download" if needs_download else "here"
