"""Whether a sweep file holds what the soak's script must give, each thing once."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from evalmill.reply import as_written
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import RunRecord
from perf.cluster.soak_model import (
    ATTEMPTS,
    PROBLEMS,
    STRATEGIES,
    Question,
    attempt_seed,
    is_right,
    reply_to,
)

# By strategy, problem and sample: the seed of each attempt.
Expected = dict[tuple[str, str, int], list[int]]
_BY_ID = {problem.task_id: problem for problem in PROBLEMS}


def expected_runs(seed: int, samples: int) -> Expected:
    runs: Expected = {}
    for problem in _BY_ID:
        for sample in range(samples):
            seeds = [attempt_seed(seed, problem, sample, n) for n in range(1, ATTEMPTS + 1)]
            last = next((n for n, each in enumerate(seeds, 1) if is_right(each)), ATTEMPTS)
            runs |= {(strategy, problem, sample): seeds[:last] for strategy in STRATEGIES}
    return runs


def questions(expected: Expected) -> dict[Question, int]:
    """Each request that the sweep needs, with its seed."""
    return {
        Question(problem, sample, attempt, strategy if attempt > 1 else None): seed
        for (strategy, problem, sample), seeds in expected.items()
        for attempt, seed in enumerate(seeds, 1)
    }


class Audit:
    """Runs that differ only in their seeds must be alike in all else: prompts, verdicts, grades
    and paths. An undisturbed sweep, far smaller, gives one of each shape to compare with.
    """

    def __init__(self, undisturbed: Path, expected: Expected) -> None:
        self._shapes = {}
        for key, run in _runs(undisturbed):
            self._shapes.setdefault(_sort(key, expected[key]), _shape(run, expected[key]))

    def findings(self, path: Path, expected: Expected) -> Iterator[str]:
        seen: Counter[tuple[str, str, int]] = Counter()
        for key, run in _runs(path):
            seen[key] += 1
            seeds = expected.get(key, [])
            wanted = [(reply_to(_BY_ID[key[1]], seed), is_right(seed)) for seed in seeds]
            if [(as_written(each.reply), each.grade.plus) for each in run.attempts] != wanted:
                yield f"{key} has other replies or grades than the script gives: {run!r:.3000}"
            elif _shape(run, seeds) != self._shapes[_sort(key, seeds)]:
                yield f"{key} differs from an undisturbed run: {run!r:.3000}"
        yield from (f"{key} is recorded {seen[key]} times." for key in expected if seen[key] != 1)
        yield from _miscounts(path, expected)


def samples_for_every_shape(seed: int) -> int:
    samples = 1
    shapes = len(STRATEGIES) * len(PROBLEMS) * (ATTEMPTS + 1)
    while len({_sort(*each) for each in expected_runs(seed, samples).items()}) < shapes:
        samples += 1
    return samples


def leases_lost(path: Path) -> int:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        query = "SELECT total(value) FROM totals WHERE name = 'redeliveries'"
        return int(db.execute(query).fetchone()[0])


def _runs(path: Path) -> Iterator[tuple[tuple[str, str, int], RunRecord]]:
    with SweepReader(path) as reader:
        for cell in reader.cells():
            for run in reader.runs(cell):
                yield (cell.label, run.problem, run.sample), run


def _sort(key: tuple[str, str, int], seeds: list[int]) -> tuple[object, ...]:
    return *key[:2], *map(is_right, seeds)


def _shape(run: RunRecord, seeds: list[int]) -> str:
    attempts = [(each.prompt, each.code, each.verdict, each.grade) for each in run.attempts]
    nodes = [step.node for step in run.path]
    text = repr((run.chosen, run.degraded, run.stop_reason, nodes, attempts))
    for number, seed in enumerate(seeds):
        text = text.replace(str(seed), f"<seed {number}>")
    return text


def _miscounts(path: Path, expected: Expected) -> Iterator[str]:
    """A run recorded twice would overwrite its rows, but add to the counters twice."""
    counter = "SELECT total(value) FROM totals WHERE name"
    checks = {
        f"{counter} LIKE 'outcome:%' AND name != 'outcome:failed'": len(expected),
        f"{counter} LIKE 'kind:%'": sum(map(len, expected.values())),
        f"{counter} = 'attempts'": len(questions(expected)),
        "SELECT count(*) FROM results": len(expected),
        "SELECT count(*) FROM checkpoints": 0,
        "PRAGMA integrity_check": "ok",
    }
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        for query, wanted in checks.items():
            if (found := db.execute(query).fetchone()[0]) != wanted:
                yield f"`{query}` gives {found}, not {wanted}."
