"""Whether a problem's samples repeat each other more than any model's would."""

from dataclasses import dataclass, field

from evalmill.sweepfile.signs import RunSigns

# An unknown temperature is held to the standard of a low one.
_IF_UNKNOWN = 0.2
# At temperature 1. At a lower one a reply must be longer to count, and fewer may be new.
_SHORTEST, _MOST_NEW = 30, 0.1
# A problem's evidence is its repeats times their characters, both within bounds, as one easy
# problem may well have a single answer. At temperature 1 two short ones of ten samples will do.
_MOST_REPEATS, _LEAST_CHARACTERS = 9, 1000
# Problems times repeats that will do if not one sample is new, from the default temperature up.
_ENOUGH_IF_ALL, _FEWEST_PROBLEMS = 200, 3
_ENOUGH = 2 * _MOST_REPEATS * _LEAST_CHARACTERS


@dataclass(slots=True)
class _Problem:
    runs: int = 0
    counted: int = 0
    repeats: int = 0
    shortest: int = 0
    digests: set[int] = field(default_factory=set)

    @property
    def evidence(self) -> int:
        return min(self.repeats, _MOST_REPEATS) * max(self.shortest, _LEAST_CHARACTERS)


class Repeats:
    """Of the `later` samples, which are all but one a problem, `count` equal an earlier one.

    Each candidate is a sample, but a run's later ones are compared only with its own.
    """

    def __init__(self, temperature: float | None, samples: int | None, candidates: int) -> None:
        self._heat = _IF_UNKNOWN if temperature is None else min(temperature, 1.0)
        self._samples, self._candidates = samples, candidates
        self._open: dict[str, _Problem] = {}
        self._evidence = self.count = self.later = self._problems = 0
        self._is_warm = temperature is not None and temperature >= _IF_UNKNOWN

    def add(self, run: RunSigns) -> None:
        if (problem := self._open.get(run.problem)) is None:
            problem = self._open[run.problem] = _Problem()
        problem.runs += 1
        if run.characters * self._heat >= _SHORTEST:
            self._evidence -= problem.evidence
            within = (int(s.detail) for s in run.found if s.name == "repeated_candidates")
            repeats = (run.digest in problem.digests) + sum(within)
            self.later += self._candidates - (not problem.counted)
            self._problems += problem.counted <= 1 < problem.counted + self._candidates
            self.count += repeats
            problem.repeats += repeats
            problem.shortest = min(problem.shortest or run.characters, run.characters)
            problem.counted += self._candidates
            problem.digests.add(run.digest)
            self._evidence += problem.evidence
        if problem.runs == self._samples:
            del self._open[run.problem]

    @property
    def too_many(self) -> bool:
        all_repeat = self.count == self.later and self._problems >= _FEWEST_PROBLEMS
        if all_repeat and self._is_warm and self._problems * self.count >= _ENOUGH_IF_ALL:
            return True
        few_are_new = self.later - self.count <= self.later * _MOST_NEW * self._heat
        return few_are_new and self._evidence * self._heat**2 >= _ENOUGH
