"""The options that a benchmark's file takes. Each is for one shape of row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import Literal

from evalmill.benchmarks import subsets
from evalmill.benchmarks.problem import Benchmark
from evalmill.benchmarks.shapes import ASSERT_LIST, BIGCODEBENCH, HUMANEVALPACK, LIVECODEBENCH
from evalmill.benchmarks.shapes.fields import PackTask, Reading
from evalmill.benchmarks.store import TestStore
from evalmill.errors import InputError
from evalmill.plugins.parts import checked_options


@dataclass(frozen=True)
class FileOptions:
    tests: Literal["inputs", "test"] = "inputs"
    split: Literal["complete", "instruct", "test", "validation", "train", "prompt"] | None = None
    subset: Literal["full", "hard"] | None = None
    release: str | None = None
    start_date: date | None = None
    end_date: date | None = None
    task: PackTask | None = None
    examples: bool | None = None

    @classmethod
    def of(cls, name: str, given: Mapping[str, object] | None) -> "FileOptions":
        return cls(**checked_options(cls, given, f"The benchmark {name!r}", 0)) if given else cls()

    def apply(self, read: Callable[[Reading], Benchmark], store: TestStore) -> Benchmark:
        split = "instruct" if self.split == "instruct" else Reading.split
        task, examples = self.task or Reading.task, bool(self.examples)
        benchmark = read(Reading(store, split, self.tests, task, examples))
        of_mbpp = self.split in subsets.MBPP_SPLITS
        shapes = {"split": ASSERT_LIST if of_mbpp else BIGCODEBENCH, "subset": BIGCODEBENCH}
        shapes |= {"task": HUMANEVALPACK, "examples": HUMANEVALPACK}
        for option in fields(self)[1:]:
            shape, value = shapes.get(option.name, LIVECODEBENCH), getattr(self, option.name)
            if value is not None and benchmark.shape != shape.name:
                raise InputError(
                    f"{option.name} = {value} selects nothing in {benchmark.name}, whose rows are "
                    f"read as {benchmark.shape}. Remove it, and the whole file is used."
                )
        if self.split and of_mbpp:
            benchmark = subsets.of_mbpp_split(benchmark, self.split)
        if self.subset == "hard":
            benchmark = subsets.hard(benchmark)
        if self.release:
            benchmark = subsets.of_release(benchmark, self.release)
        return subsets.within(benchmark, self.start_date, self.end_date)
