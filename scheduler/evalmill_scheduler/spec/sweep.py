"""A sweep once it is checked and its grid is expanded."""

from dataclasses import dataclass

from pydantic import JsonValue

from evalmill import settings
from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill_scheduler.spec.earlier import EarlierCell
from evalmill_scheduler.spec.parts import tokens_after_first_generations


@dataclass(frozen=True)
class PlannedCell:
    """One point of the grid.

    `problems` are the ones selected, in the benchmark's order. `helpers` are the models that the
    harness names, by label. `servers` has the same keys, and "" for the cell's own model.
    `row` and `column` name it on a leaderboard, and `method` on a curve. `once` names its calls
    that are made once a problem, and `plugins` has the digests of its plugins' code.
    """

    label: str
    row: str
    column: str
    benchmark: Benchmark
    benchmark_options: dict[str, JsonValue]
    grading: settings.GradingSettings
    problems: tuple[Problem, ...]
    model: settings.ModelSettings
    model_label: str
    harness: settings.HarnessSettings
    helpers: dict[str, settings.ModelSettings]
    servers: dict[str, settings.ServerRef]
    method: str
    once: tuple[str, ...]
    plugins: dict[str, str]


@dataclass(frozen=True)
class StopRule:
    """Each pair has a cell's place, and that of its reference: in `earlier` if there are any."""

    pairs: tuple[tuple[int, int], ...]
    earlier: tuple[EarlierCell, ...]
    margin: float | None
    alpha: float
    ahead: int | None


@dataclass(frozen=True)
class Sweep:
    """A checked sweep, with its grid expanded into cells."""

    name: str
    seed: int
    samples: int
    grading: settings.GradingSettings
    budget: settings.SweepBudget
    cells: tuple[PlannedCell, ...]
    warnings: tuple[str, ...] = ()
    stop: StopRule | None = None

    @property
    def runs(self) -> int:
        return self.samples * sum(len(cell.problems) for cell in self.cells)

    @property
    def plugins(self) -> dict[str, str]:
        return {key: digest for cell in self.cells for key, digest in cell.plugins.items()}

    @property
    def max_completion_tokens(self) -> int | None:
        """The most that it can generate, or None where judges or plugins leave no bound."""
        shared: dict[tuple[str, ...], int] = {}
        later = 0
        for cell in self.cells:
            more = tokens_after_first_generations(cell.model, cell.harness, cell.helpers)
            if more is None:
                return None
            later += more * self.samples * len(cell.problems)
            # Cells that differ only in their harness share their candidates' first attempts, and
            # the calls that are made once a problem.
            family = (cell.benchmark.name, cell.benchmark.digest, cell.model.model_dump_json())
            longest = max(each.max_tokens for each in (cell.model, *cell.helpers.values()))
            calls: dict[tuple[str, ...], int] = {(*family, name): longest for name in cell.once}
            calls[family] = self.samples * cell.harness.candidates * cell.model.max_tokens
            for key, tokens in calls.items():
                shared[key] = max(shared.get(key, 0), tokens * len(cell.problems))
        return sum(shared.values()) + later
