"""Made-up runs of several methods on one model, whose true curves can be worked out."""

import random
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, pairwise

from evalmill.analysis.results import CellResults
from evalmill.reply import Usage
from evalmill.settings import HarnessSettings, ModelSettings
from evalmill.sweepfile.records import Cell, RunRecord
from evalmill.sweepfile.signs import signs_of
from tests.support.made_sweeps import make_attempt


@dataclass(frozen=True)
class Truth:
    """A sample's chance of being accepted, an accepted one's of being right, and its tokens."""

    accepted: float
    right: float
    tokens: int


@dataclass(frozen=True)
class Method:
    """With the defaults it is asking again in disguise.

    A repair is `longer` than a first answer by that factor, and `lift` is the share of its wrong
    answers that the feedback saves. A selector prefers a right candidate with the chance `insight`.
    """

    name: str
    attempts: int = 1
    candidates: int = 1
    longer: float = 1.0
    lift: float = 0.0
    insight: float = 0.0
    repair: str = "feedback"
    select: str | None = None
    validators: tuple = ("base-tests",)

    @property
    def steered(self):
        checks = self.validators if self.attempts > 1 or self.select is None else ()
        parts = {"Validate": checks, "Select": [self.select]}
        tests = ("base", "hidden")
        return tuple(f"{n}:{t}" for n, some in parts.items() for t in tests if f"{t}-tests" in some)


def draw_truth(rng):
    """Hard problems take more tokens."""
    accepted = rng.betavariate(0.6, 0.7)
    tokens = rng.lognormvariate(5.2, 0.4) * (1.6 - accepted)
    return Truth(accepted, rng.betavariate(2, 0.4), 20 + round(tokens))


def made_cells(methods, problems, samples, seed=0, *, truths=None):
    """A cell for each method. They have the same first answers, as in a sweep."""
    rng = random.Random(seed)
    truths = truths or [draw_truth(rng) for _ in range(problems)]
    names = tuple(f"T/{index}" for index in range(problems))
    firsts = {}

    def first(problem, sample, candidate):
        if (problem, sample, candidate) not in firsts:
            firsts[problem, sample, candidate] = _draw(rng, truths[problem])
        return firsts[problem, sample, candidate]

    def run(method, problem, sample):
        starts = [first(problem, sample, each) for each in range(method.candidates)]
        made = _attempts(rng, method, truths[problem], starts)
        return RunRecord(names[problem], sample, *made, steered=method.steered)

    def results(number, method):
        runs = [run(method, p, sample) for p in range(problems) for sample in range(samples)]
        # The signs of every run would take longer than all the rest.
        return CellResults.of(_cell(number, method, names, samples), runs, (), [signs_of(runs[0])])

    return [results(number, method) for number, method in enumerate(methods, 1)]


def _cell(number, method, problems, samples):
    harness = HarnessSettings(
        max_attempts=method.attempts,
        candidates=method.candidates,
        repair=method.repair,
        select=method.select,
        validators=method.validators,
    )
    label = f"{method.name} {method.candidates}x{method.attempts}"
    about = {"model": ModelSettings(name="made-up"), "harness": harness, "method": method.name}
    sizes = {"benchmark_size": len(problems), "problems": problems, "samples": samples}
    return Cell(number, label, "toy", "d", **sizes, **about, row=f"made-up {label}")


def _draw(rng, truth, longer=1.0, lift=0.0):
    """A letter of `make_attempt`, and tokens. A wrong answer is longer, by half on average."""
    accepted = rng.random() < truth.accepted + lift * (1 - truth.accepted)
    letter = ("P" if rng.random() < truth.right else "B") if accepted else "w"
    length = rng.uniform(0.5, 1.5) * (1 if accepted else 1.5)
    return letter, round(truth.tokens * length * longer)


def _attempts(rng, method, truth, starts):
    attempts, answers = [], []
    for candidate, start in enumerate(starts, 1):
        chain = [start]
        while chain[-1][0] == "w" and len(chain) < method.attempts:
            chain.append(_draw(rng, truth, method.longer, method.lift))
        answers.append(len(attempts) + (0 if chain[-1][0] == "w" else len(chain) - 1))
        for letter, tokens in chain:
            attempts.append(_attempt(len(attempts) + 1, candidate, letter, tokens))
    if len(starts) == 1:
        return tuple(attempts), answers[0] + 1
    sees = rng.random() < method.insight
    tested = method.select in (None, "base-tests")
    for place in answers:
        each = attempts[place]
        standing = float(tested * each.verdict.passed + sees * each.grade.plus)
        attempts[place] = replace(each, standing=standing)
    return tuple(attempts), max(answers, key=lambda place: attempts[place].standing) + 1


@cache
def _attempt(number, candidate, letter, tokens):
    usage = Usage(tokens // 3, tokens - tokens // 3, 0.0)
    return replace(make_attempt(number, letter, usage=usage), candidate=candidate)


def true_point(truths, attempts, longer=1.0, lift=0.0):
    """The mean tokens and pass@1 of a repair. With the defaults, those of asking again."""
    tokens = score = 0.0
    for truth in truths:
        reached, chance, length = 1.0, truth.accepted, truth.tokens
        for _ in range(attempts):
            tokens += reached * length * (1.5 - chance / 2)
            score += reached * chance * truth.right
            reached *= 1 - chance
            chance, length = truth.accepted + lift * (1 - truth.accepted), truth.tokens * longer
    return tokens / len(truths), score / len(truths)


def true_control(truths, tokens):
    """The pass@1 of asking again for those tokens."""
    points = (true_point(truths, tries) for tries in count(1))
    low, high = next(pair for pair in pairwise(points) if pair[1][0] >= tokens)
    return low[1] + (high[1] - low[1]) * (tokens - low[0]) / (high[0] - low[0])
