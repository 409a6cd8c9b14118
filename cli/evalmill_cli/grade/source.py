"""What `grade` needs from a file of replies, whatever its kind."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from evalmill.benchmarks.problem import Problem
from evalmill.grading.batch import BatchItem
from evalmill.sweepfile.records import Cell, FailedRun, RunRecord, SweepInfo


class Source(Protocol):
    """`runs` and `verdict_lines` may be asked for once every job is graded."""

    @property
    def info(self) -> SweepInfo: ...

    @property
    def jobs(self) -> Sequence[BatchItem]: ...

    @property
    def benchmark_files(self) -> Sequence[Path]: ...

    @property
    def failures(self) -> Mapping[int, Sequence[FailedRun]]: ...

    def cells(self) -> list[Cell]: ...

    def problems(self, cell: Cell) -> list[Problem]: ...

    def runs(self, cell: Cell, *, texts: bool) -> Iterator[RunRecord]: ...

    def verdict_lines(self) -> Iterator[dict[str, object]]: ...
