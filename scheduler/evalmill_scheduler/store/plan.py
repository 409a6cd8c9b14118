"""What a sweep file needs, besides its cells, in order to go on running."""

from dataclasses import dataclass
from typing import NamedTuple

from evalmill_scheduler.spec import ServerRef, SweepBudget


class RunId(NamedTuple):
    cell: int
    problem: str
    sample: int

    def __str__(self) -> str:
        return f"{self.cell}:{self.problem}:{self.sample}"


@dataclass(frozen=True)
class Server:
    """Where a model is asked, and the weights that were behind its name."""

    ref: ServerRef
    served: str


@dataclass(frozen=True)
class Plan:
    """`servers` goes by cell id, then by the label of a helper model, or "" for the cell's own."""

    servers: dict[int, dict[str, Server]]
    budget: SweepBudget
