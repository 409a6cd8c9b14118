"""The answers among which `--select` chooses, before any is graded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, zip_longest

from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Span

# By name, the text and finish reason of what a model was asked once for a problem.
Asked = dict[str, tuple[Span, str | None]]


@dataclass(frozen=True, slots=True)
class Pool:
    """A problem's answers in a cell, or the candidates of its run `sample`."""

    cell: int
    benchmark: str
    items: list[BatchItem]
    sample: int | None = None
    asked: Asked = field(default_factory=dict)

    @property
    def problem(self) -> Problem:
        return self.items[0].problem


def with_a_choice(pools: Sequence[Pool]) -> list[Pool]:
    """Those of the cells that have any choice to make. Each cell's first comes early.

    So a selector that does not suit some cell is refused at once. `pools` come cell by cell.
    """
    cells = (list(own) for _, own in groupby(pools, lambda pool: pool.cell))
    choosing = [own for own in cells if any(len(pool.items) > 1 for pool in own)]
    if not choosing:
        raise InputError(
            "--select has nothing to choose from, since no problem has more than one sample. "
            "Make several samples of each, at a temperature above 0."
        )
    return [pool for pool in chain.from_iterable(zip_longest(*choosing)) if pool]
