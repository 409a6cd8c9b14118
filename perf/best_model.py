"""How often the truly best model is marked: `python -m perf.best_model`.

The leaderboard has no constant of its own, and those of its intervals were chosen on the truths of
interval_coverage.py. These are others: a problem's difficulty is normal on the logit scale.
"""

import argparse
import zlib
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from evalmill.analysis.conduct import Conduct
from evalmill.analysis.leaderboard import CellScores, leaderboard_of
from evalmill.analysis.leaderboard.cells import Solved
from evalmill.settings import GradingSettings
from evalmill.statistics.sequence import DifferenceSequence
from evalmill.sweepfile.records import Cell, Stop, SweepInfo, cell_key, shuffled

INFO = SweepInfo("simulated", "sweep", "", GradingSettings())
# Far too small to detect, so that the best is unmarked as often as it can be.
HAIR = 1e-6


@dataclass(frozen=True)
class Truth:
    """The first of `skills` is the best. `own` is how much each model's difficulties differ.

    With `same`, the benchmarks ask the same problems. A `rare` share of problems is solved by the
    best alone, and is paid for by a small loss on all others. With `stops`, each model's cells
    end once they are decided against the last model's, as in a sweep of its own with [stop].
    """

    skills: tuple[float, ...]
    sizes: tuple[int, ...] = (164, 378)
    samples: int = 5
    centre: float = 0.5
    own: float = 0.7
    same: bool = False
    rare: float = 0.0
    stops: bool = False

    def chances(self, random, size):
        """A row for each model."""
        shared = random.normal(self.centre, 2.5, size)
        own = random.normal(0, self.own, (len(self.skills), size))
        chances = expit(shared + own + np.array(self.skills)[:, None])
        if self.rare:
            special = random.random(size) < self.rare
            chances[0] = np.where(special, 1, chances[0] * 0.9)
            chances[1:] = np.where(special, 0, chances[1:] * 0.9 + self.rare / (1 - self.rare))
        return chances

    def means(self):
        points, weights = np.polynomial.hermite_e.hermegauss(150)
        logits = self.centre + np.hypot(2.5, self.own) * points + np.array(self.skills)[:, None]
        plain = expit(logits) @ weights / weights.sum()
        return plain * 0.9 * (1 - self.rare) + self.rare if self.rare else plain

    def board(self, random):
        cells, chances = [], None
        for number, size in enumerate(self.sizes):
            if chances is None or not self.same:
                chances = self.chances(random, size)
            problems = tuple(f"{0 if self.same else number}/{each}" for each in range(size))
            for model, passed in enumerate(random.binomial(self.samples, chances).tolist()):
                name = f"b{number}"
                cell = Cell(
                    len(cells), name, name, name, size, problems, self.samples, row=f"{model}"
                )
                solved = {p: Solved(n, self.samples) for p, n in zip(problems, passed, strict=True)}
                cells.append(CellScores("", INFO, cell, solved, (), (), (), Conduct(cell), {}))
            if self.stops:
                *own, shipped = cells[-len(self.skills) :]
                cells[-len(self.skills) : -1] = [stopped(each, shipped) for each in own]
        # The best comes last, so that it never wins by the order of the files.
        return leaderboard_of(cells[::-1])


def stopped(scores, shipped):
    cell, sequence = scores.cell, DifferenceSequence(0.05)
    order = shuffled(INFO.seed, cell.benchmark, cell.problems)
    for count, problem in enumerate(order[:-1], 1):
        sequence.add(*[scores.rates[problem] - shipped.rates[problem]] * 2)
        if verdict := sequence.decision:
            low, high = sequence.interval()
            mean = np.mean([scores.rates[p] - shipped.rates[p] for p in order[:count]])
            stop = Stop(verdict, "shipped", cell_key(INFO, shipped.cell), mean, low, high, count)
            solved = {problem: scores.solved[problem] for problem in order[:count]}
            return replace(scores, cell=replace(cell, stops=(stop,)), solved=solved)
    return scores


def level(models):
    return (HAIR, *[0.0] * (models - 1))


TRUTHS = {
    "2 level": Truth(level(2)),
    "5 level": Truth(level(5)),
    "20 level": Truth(level(20)),
    "5 level, one sample": Truth(level(5), samples=1),
    "5 level, 20 samples, one benchmark": Truth(level(5), (500,), 20),
    "5 level, 30 problems": Truth(level(5), (30,)),
    "5 level, six unequal benchmarks": Truth(level(5), (20, 40, 80, 164, 378, 1000), 2),
    "5 level, scores near 0.03": Truth(level(5), centre=-6.0),
    "2 level, the same problems thrice": Truth(level(2), (300,) * 3, 20, own=1.5, same=True),
    "2 level, the best by 2% of problems": Truth(level(2), samples=20, own=0.0, rare=0.02),
    "a run that flattens, 8 steps": Truth((0.0, -0.02, -0.05, -0.1, -0.2, -0.4, -0.8, -1.6)),
    "5, one ahead by 5 points": Truth((0.36, 0.0, 0.0, 0.0, 0.0)),
    "5 level, stopped against one of them": Truth(level(5), stops=True),
    "4 level, stopped against a worse one": Truth((*level(4), -0.4), stops=True),
}


def measure(name, trials):
    """How often the best is marked, its average's interval holds, and how many are marked."""
    truth, random = TRUTHS[name], np.random.default_rng(zlib.crc32(name.encode()))
    mean, found = truth.means()[0], []
    for _ in range(trials):
        entries = truth.board(random).entries
        best = next(each for each in entries if each.label == "0")
        holds = best.average.low <= mean <= best.average.high if best.average else np.nan
        found.append((best.tied_with_best, holds, sum(each.tied_with_best for each in entries)))
    return np.nanmean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| Truth | The best is marked | Its average's interval holds | Models marked |")
    print("|---|---|---|---|")
    for name in TRUTHS:
        marked, holds, count = measure(name, trials)
        covers = "" if TRUTHS[name].stops else f"{holds:.1%}"
        print(f"| {name} | {marked:.1%} | {covers} | {count:.1f} |", flush=True)


if __name__ == "__main__":
    main()
