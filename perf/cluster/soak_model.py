"""The soak's scripted model: what it answers, its faults, and its watch on repeated requests."""

import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from evalmill.benchmarks import load_benchmark
from evalmill.benchmarks.problem import Problem
from evalmill.hashing import derive_seed
from tests.support.scripted_model import Delay, Paced, Request

ATTEMPTS = 3
STRATEGIES = ("feedback", "resample")
PROBLEMS = load_benchmark("starter").problems
# Feedback quotes the wrong answer, and a resample does not.
_WRONG = "raise ValueError"
_ONE_LONG_IN = 40
_SHORTEST, _LONGEST = 20_000, 400_000
_THOUGHT = "Wait, step {} of the loop could be off by one, so let me try `xs[i - 1]` there.\n\n"


@dataclass(frozen=True)
class Question:
    """`strategy` is None for a first attempt, which the cells share."""

    problem: str
    sample: int
    attempt: int
    strategy: str | None


def attempt_seed(sweep_seed: int, problem: str, sample: int, attempt: int) -> int:
    return derive_seed(derive_seed(sweep_seed, problem, sample), attempt)


def is_right(seed: int) -> bool:
    return seed % 2 == 1


def is_long(seed: int) -> bool:
    return seed // 2 % _ONE_LONG_IN == 0


def reply_to(problem: Problem, seed: int) -> str:
    """A long one first thinks, and has a draft there that would get the other grade."""
    answer = _program(problem, seed, right=is_right(seed))
    if not is_long(seed):
        return answer
    chance = random.Random(seed)
    steps = range(chance.randint(_SHORTEST, _LONGEST) // len(_THOUGHT))
    thoughts = "".join(map(_THOUGHT.format, steps))
    opening, draft = (
        chance.choice(("<think>\n", "")),
        _program(problem, 0, right=not is_right(seed)),
    )
    return f"{opening}{thoughts}{draft}\n</think>\n\n{answer}"


def _program(problem: Problem, seed: int, *, right: bool) -> str:
    """Right or wrong, each is a program of its own, so that the sandboxes have work to lose."""
    head = f"def {problem.entry_point}(*given):\n"
    if right:
        solution = problem.reference.replace(problem.entry_point, f"solve_{seed}")
        return f"```python\n{solution}\n\n{head}    return solve_{seed}(*given)\n```"
    return f"```python\n{head}    {_WRONG}({seed})\n```"


@dataclass(eq=False)
class Storm:
    """A fault that meets a share of the requests: of all, or of those to the replica at `port`."""

    fault: object
    share: float = 1.0
    port: int | None = None
    met: int = 0


class SoakScript:
    """`unwatched` counts the repeats that came while the sweep's file could not be read."""

    def __init__(self, seed: int, samples: int) -> None:
        self.storms: list[Storm] = []
        self.sweep_file: Path | None = None
        self.asked: set[Question] = set()
        self.repeats = self.unwatched = 0
        self.wasted: list[Question] = []
        self._random = random.Random(seed)
        self._places = {
            (problem.task_id, attempt_seed(seed, problem.task_id, sample, attempt)): (
                sample,
                attempt,
            )
            for problem in PROBLEMS
            for sample in range(samples)
            for attempt in range(1, ATTEMPTS + 1)
        }
        if len(self._places) != len(PROBLEMS) * samples * ATTEMPTS:
            raise SystemExit("Two attempts at one problem share a seed. Give another --seed.")

    def __call__(self, request: Request) -> object:
        problem = next(each for each in PROBLEMS if each.prompt.strip() in request.prompt)
        assert request.seed is not None
        sample, attempt = self._places[problem.task_id, request.seed]
        strategy = "feedback" if _WRONG in request.prompt else "resample"
        question = Question(problem.task_id, sample, attempt, strategy if attempt > 1 else None)
        if question in self.asked:
            self.repeats += 1
            try:
                self.wasted += [question] if self.is_recorded(question) else []
            except sqlite3.OperationalError:
                self.unwatched += 1
        self.asked.add(question)
        port = int(request.headers["Host"].rpartition(":")[2])
        for storm in self.storms.copy():
            if storm.port in (None, port) and self._random.random() < storm.share:
                storm.met += 1
                return storm.fault
        reply = reply_to(problem, request.seed)
        if is_long(request.seed):
            return Paced(reply, seconds=self._random.uniform(0.5, 2.5), characters=1000)
        return Delay(self._random.expovariate(5), reply)

    def is_recorded(self, question: Question) -> bool:
        """Whether the scheduler's own file has the reply at this moment."""
        assert self.sweep_file is not None
        among = (
            "problem = :problem AND sample = :sample AND cell IN (SELECT id FROM cells WHERE"
            " :strategy IS NULL OR description ->> 'label' = :strategy)"
        )
        # The server stands still meanwhile, so it hardly waits for a lock.
        with closing(sqlite3.connect(f"{self.sweep_file.as_uri()}?mode=ro", 0.05, uri=True)) as db:
            found = db.execute(
                f"SELECT 1 FROM checkpoints WHERE {among} AND key = :attempt || '/generate'"
                f" UNION ALL SELECT 1 FROM attempts WHERE {among} AND number = :attempt",
                vars(question),
            )
            return found.fetchone() is not None
