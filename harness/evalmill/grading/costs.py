"""How long each problem's samples took to grade, remembered so that slow ones start first."""

import json
from contextlib import suppress

from evalmill.benchmarks.problem import Problem
from evalmill.files.cache_folder import cache_folder
from evalmill.files.writing import whole_file

_MOST_REMEMBERED = 10_000
# A guess for a problem never measured, from the size of its inputs.
_SECONDS_PER_INPUT_BYTE = 1e-7


class Costs:
    """Grading times by problem. Only the order of work depends on them, so they may be lost."""

    def __init__(self) -> None:
        self._path = cache_folder() / "grading-costs-1.json"
        self._seconds: dict[str, float] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(self._path.read_bytes())
            self._seconds = {digest: float(seconds) for digest, seconds in stored.items()}

    def of(self, problem: Problem) -> float:
        guess = (len(problem.base_inputs) + len(problem.plus_inputs)) * _SECONDS_PER_INPUT_BYTE
        return self._seconds.get(problem.digest, guess)

    def note(self, problem: Problem, seconds: float) -> None:
        """The slowest counts: a wrong answer or a cached verdict says nothing of the problem."""
        self._seconds[problem.digest] = max(self._seconds.pop(problem.digest, 0.0), seconds)

    def save(self) -> None:
        latest = dict(list(self._seconds.items())[-_MOST_REMEMBERED:])
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(self._path) as draft:
                draft.write_text(json.dumps(latest))
