"""How often the 95% intervals hold a known truth: `python perf/interval_coverage.py`."""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from evalmill.statistics import estimate_gain, estimate_rate, pass_at_k
from evalmill.statistics.resampling import resampling_chances
from evalmill.verdict import Verdict

Values = NDArray[np.float64]
Random = np.random.Generator


@dataclass(frozen=True)
class Truth:
    """`draw(random, problems, samples)` gives what a sweep would see: a value for each problem."""

    mean: float
    draw: Callable[[Random, int, int], Values]
    is_gain: bool = True
    least_samples: int = 1


def rate(a: float, b: float, k: int = 1) -> Truth:
    """pass@k, where a problem's chance of passing is Beta(a, b)."""

    def draw(random: Random, problems: int, samples: int) -> Values:
        by_correct = np.array([pass_at_k(samples, correct, k) for correct in range(samples + 1)])
        return by_correct[random.binomial(samples, random.beta(a, b, problems))]

    all_fail = np.prod([(b + i) / (a + b + i) for i in range(k)])
    return Truth(1 - float(all_fail), draw, is_gain=False, least_samples=k)


def gain(*groups: tuple[float, float, float], spread: float | None = None) -> Truth:
    """Each group is a share of the problems, a run's chance of a win there, and of a loss.

    With `spread`, the chance of a win varies among them as a Beta with that concentration.
    """
    shares, wins, losses = np.array([*groups, (1 - sum(group[0] for group in groups), 0, 0)]).T

    def draw(random: Random, problems: int, samples: int) -> Values:
        group = random.choice(len(shares), problems, p=shares)
        win, loss = wins[group], losses[group]
        if spread:
            win = np.where(win > 0, random.beta(win * spread + 1e-9, (1 - win) * spread), 0)
        counts = random.multinomial(samples, np.stack([win, loss, 1 - win - loss], axis=1))
        return (counts[:, 0] - counts[:, 1]) / samples

    return Truth(float(shares @ (wins - losses)), draw)


def repair(a: float, b: float, fixes: float) -> Truth:
    """A harness that fixes a share of the failures, against one attempt."""

    def draw(random: Random, problems: int, samples: int) -> Values:
        return random.binomial(samples, random.beta(b, a, problems) * fixes) / samples

    return Truth(fixes * b / (a + b), draw)


def two_cells(a: float, b: float, closer: float) -> Truth:
    """Independent samples of two models, of which the second is `closer` to always passing."""

    def draw(random: Random, problems: int, samples: int) -> Values:
        first = random.beta(a, b, problems)
        second = first + closer * (1 - first)
        return (random.binomial(samples, second) - random.binomial(samples, first)) / samples

    return Truth(closer * b / (a + b), draw)


def against_control(a: float, b: float, unlocked: float) -> Truth:
    """Three attempts against the resampling control. On some problems repair always works."""

    def draw(random: Random, problems: int, samples: int) -> Values:
        chance = random.beta(a, b, problems)
        right = random.binomial(samples, chance)
        later = np.where(random.random(problems) < unlocked, 1, 1 - (1 - chance) ** 2)
        repaired = right + random.binomial(samples - right, later)
        return repaired / samples - controls(samples)[right]

    known: dict[int, Values] = {}

    def controls(samples: int) -> Values:
        if samples not in known:
            verdicts = ([Verdict(i < c) for i in range(samples)] for c in range(samples + 1))
            kept = [sum(resampling_chances(v, 3).kept[:c]) for c, v in enumerate(verdicts)]
            known[samples] = np.minimum(kept, 1.0)
        return known[samples]

    return Truth(unlocked * (1 - rate(a, b, 3).mean), draw, least_samples=3)


TRUTHS = {
    "pass@1, most problems always or never": rate(0.15, 0.1),
    "pass@1, U-shaped": rate(0.4, 0.5),
    "pass@1, bell-shaped": rate(3, 3),
    "pass@1, weak model (0.05)": rate(0.1, 1.9),
    "pass@1, very weak model (0.01)": rate(0.03, 2.97),
    "pass@1, strong model (0.95)": rate(0.95, 0.05),
    "pass@5": rate(0.4, 0.5, 5),
    "pass@5, strong model": rate(1.0, 0.1, 5),
    "repair fixes 4% of failures": repair(0.4, 0.3, 0.04),
    "repair fixes 30% of failures": repair(0.4, 0.3, 0.3),
    "all gain about 0.016, skewed": gain((1, 0.016, 0), spread=3),
    "30% of problems gain 0.05": gain((0.3, 0.05, 0)),
    "20% gain 0.3": gain((0.2, 0.3, 0)),
    "10% gain 0.15": gain((0.1, 0.15, 0)),
    "10% gain 0.15, skewed": gain((0.1, 0.15, 0), spread=2),
    "10% gain 0.5": gain((0.1, 0.5, 0)),
    "5% gain 0.1": gain((0.05, 0.1, 0)),
    "5% gain 0.3": gain((0.05, 0.3, 0)),
    "5% gain 0.3, skewed": gain((0.05, 0.3, 0), spread=2),
    "5% gain anything": gain((0.05, 0.5, 0), spread=2),
    "5% gain 1": gain((0.05, 1, 0)),
    "3% gain 0.5": gain((0.03, 0.5, 0)),
    "2% gain 0.3": gain((0.02, 0.3, 0)),
    "2% gain 0.8": gain((0.02, 0.8, 0)),
    "1% gain 0.5": gain((0.01, 0.5, 0)),
    "8% gain 0.3, 3% lose 0.2": gain((0.08, 0.3, 0), (0.03, 0, 0.2)),
    "5% gain 0.3, 5% lose 0.3": gain((0.05, 0.3, 0), (0.05, 0, 0.3)),
    "30% gain 0.05, 3% lose 0.5": gain((0.3, 0.05, 0), (0.03, 0, 0.5)),
    "30% gain 0.03, 2% gain 0.8": gain((0.3, 0.03, 0), (0.02, 0.8, 0)),
    "30% gain 0.03, 1% gain 0.8": gain((0.3, 0.03, 0), (0.01, 0.8, 0)),
    "96% gain 0.5, 3% lose 0.9": gain((0.96, 0.5, 0), (0.03, 0, 0.9)),
    "two equal models": two_cells(0.4, 0.4, 0),
    "two equal models, nearly greedy": two_cells(0.05, 0.05, 0),
    "two unequal models": two_cells(0.4, 0.4, 0.15),
    "against the control, no gain": against_control(0.3, 0.3, 0),
    "against the control, 2% unlocked": against_control(0.3, 0.3, 0.02),
    "against the control, nearly greedy": against_control(0.08, 0.08, 0.03),
    "against the control, 5% unlocked": against_control(0.3, 0.3, 0.05),
    "against the control, 15% unlocked": against_control(0.3, 0.3, 0.15),
}


def coverage(name: str, problems: int, samples: int, sweeps: int) -> tuple[float, float]:
    """The share of simulated sweeps whose interval holds the truth: ours, and a t interval."""
    truth = TRUTHS[name]
    random = np.random.default_rng([zlib.crc32(name.encode()), problems, samples])
    critical = stats.t.ppf(0.975, problems - 1)
    ours = students = 0
    for _ in range(sweeps):
        values = truth.draw(random, problems, samples).tolist()
        estimate = estimate_gain(values) if truth.is_gain else estimate_rate(values)
        ours += estimate.low <= truth.mean <= estimate.high
        students += abs(estimate.mean - truth.mean) <= critical * (estimate.se or 0)
    return ours / sweeps, students / sweeps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=2000, help="simulated sweeps for a figure")
    sweeps = parser.parse_args().sweeps
    sizes = [(164, 20), (164, 5), (164, 1), (40, 20), (40, 1), (12, 20), (12, 1)]
    print("| Truth |", *(f"{p} × {s} |" for p, s in sizes), "t interval, 164 × 20 |")
    print("|---" * (len(sizes) + 2) + "|")
    for name, truth in TRUTHS.items():
        found = [
            coverage(name, p, s, sweeps) if s >= truth.least_samples else None for p, s in sizes
        ]
        shares = [each and each[0] for each in found] + [found[0] and found[0][1]]
        cells = ("|" if share is None else f"{100 * share:.1f} |" for share in shares)
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
