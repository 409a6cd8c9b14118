"""What [stop] saves, and how often it is wrong, on known truths: `python -m perf.stop_saving`."""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from evalmill.statistics.estimates import ALPHA
from evalmill.statistics.sequence import Decision, DifferenceSequence
from evalmill_scheduler.dispatch.stopping import default_ahead, problems_ahead

Values = NDArray[np.float64]
Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    """`draw` gives a difference for each problem, whose true mean is `gap`."""

    truth: str
    gap: float
    draw: Callable[[Random, int], Values]
    margin: float | None = None
    cells: int = 1
    problems: int = 1000


def flips(differ: float, gap: float, margin: float | None = None, **more: int) -> Case:
    """One sample a problem."""
    chances = [(differ - gap) / 2, 1 - differ, (differ + gap) / 2]

    def draw(random: Random, problems: int) -> Values:
        return random.choice([-1.0, 0.0, 1.0], problems, p=chances)

    return Case(f"{differ:.0%} differ", gap, draw, margin, **more)


def sampled(samples: int, gap: float, margin: float | None = None) -> Case:
    """Most problems are easy or hard. The second model mends a share of each one's failures."""

    def draw(random: Random, problems: int) -> Values:
        first = random.beta(0.4, 0.4, problems)
        second = first + 2 * gap * (1 - first)
        return (random.binomial(samples, second) - random.binomial(samples, first)) / samples

    return Case(f"{samples} samples", gap, draw, margin)


def rare_losses(random: Random, problems: int) -> Values:
    """Many small gains, which a few total losses cancel. A t test is at its worst here."""
    return random.choice([-1.0, 0.0, 0.1], problems, p=[0.02, 0.78, 0.2])


CASES = [
    *map(partial(flips, 0.2), (0.2, 0.1, 0.05, 0.02, 0.0)),
    flips(0.4, 0.1),
    flips(0.4, 0.0),
    flips(0.2, 0.1, problems=164),
    flips(0.2, 0.1, cells=4),
    flips(0.2, 0.0, cells=4),
    flips(0.2, 0.0, 0.05),
    flips(0.2, 0.05, 0.05),
    flips(0.05, 0.0, 0.03),
    flips(0.05, 0.03, 0.03),
    *map(partial(sampled, 10), (0.1, 0.03, 0.0)),
    sampled(10, 0.0, 0.03),
    sampled(10, 0.03, 0.03),
    Case("rare losses", 0.0, rare_losses),
]


def follow(case: Case, differences: Values) -> tuple[Decision | None, int, int]:
    """The decision, the problems that it took, and the most that the scheduler would have begun."""
    sequence = DifferenceSequence(ALPHA / case.cells, case.margin)
    begun = ahead = default_ahead(case.problems)
    for difference in differences.tolist():
        sequence.add(difference, difference)
        if sequence.decision:
            break
        begun = max(begun, sequence.problems + problems_ahead(sequence, ahead))
    return sequence.decision, sequence.problems, min(begun, case.problems)


def is_wrong(case: Case, decision: Decision | None) -> bool:
    if decision == "within":
        return abs(case.gap) >= (case.margin or 0)
    return (decision == "better" and case.gap <= 0) or (decision == "worse" and case.gap >= 0)


def measure(case: Case, sweeps: int) -> tuple[float, float, float, float]:
    """The share of cells stopped, of runs saved at best and at worst, and of sweeps gone wrong."""
    name = f"{case.truth} {case.gap} {case.margin} {case.cells} {case.problems}"
    random = np.random.default_rng(zlib.crc32(name.encode()))
    found = [
        [follow(case, case.draw(random, case.problems)) for _ in range(case.cells)]
        for _ in range(sweeps)
    ]
    cells = [each for sweep in found for each in sweep]
    runs = len(cells) * case.problems
    return (
        sum(decision is not None for decision, _, _ in cells) / len(cells),
        1 - sum(used for _, used, _ in cells) / runs,
        1 - sum(begun for _, _, begun in cells) / runs,
        sum(any(is_wrong(case, each[0]) for each in sweep) for sweep in found) / sweeps,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=1000, help="for each row")
    sweeps = parser.parse_args().sweeps
    print("| Truth | Gap | Margin | Stopped | Saved | Saved at worst | Wrong |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES:
        truth = case.truth + f", {case.cells} cells" * (case.cells > 1)
        truth += f", {case.problems} problems" * (case.problems != 1000)
        *shares, wrong = measure(case, sweeps)
        figures = [truth, f"{case.gap:g}", case.margin or "", *(f"{s:.0%}" for s in shares)]
        print("|", " | ".join(map(str, figures)), f"| {wrong:.1%} |", flush=True)


if __name__ == "__main__":
    main()
