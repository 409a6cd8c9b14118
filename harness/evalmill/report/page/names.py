"""The names of the problems' functions, by which a reader finds them."""

import re
from collections import Counter
from dataclasses import replace

from evalmill.analysis.results import CellResults
from evalmill.sweepfile import SweepReader

# At the top level, or as a method of a contest's class.
_DEFINED = re.compile(r"^(?:class Solution\b.*\n\s+)?def (?!_)(\w{1,80})\(", re.MULTILINE)
_MOST_NAMES = 4
# A name of more problems than this, or of all, tells none apart: `task_func`, say, or `main`.
_MOST_SHARING = 10


class FunctionNames:
    """Each problem is read once, however many cells and files have its benchmark."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], dict[str, list[str]]] = {}

    def read(self, reader: SweepReader, results: CellResults) -> int:
        """Gives the place of the cell's benchmark in `by_benchmark`."""
        cell = results.cell
        key = cell.benchmark, cell.benchmark_digest
        found = self._found.setdefault(key, {})
        for task_id in cell.problems:
            if task_id in found:
                continue
            if problem := reader.problem(cell, task_id):
                found[task_id] = [problem.entry_point] if problem.entry_point else []
            elif runs := results.runs.get(task_id):
                # An imported file or a cluster's results hold no problems, so an answer tells.
                sample = max(runs, key=lambda run: run.attempts[0].grade.plus).sample
                (run,) = reader.runs(replace(cell, problems=(task_id,)), sample=sample)
                names = dict.fromkeys(_DEFINED.findall(run.attempts[0].code))
                found[task_id] = list(names)[-_MOST_NAMES:]
        return list(self._found).index(key)

    def by_benchmark(self) -> list[list[tuple[str, str]]]:
        """Pairs of a problem and its names."""
        return [_telling(found) for found in self._found.values()]


def _telling(found: dict[str, list[str]]) -> list[tuple[str, str]]:
    sharing = Counter(name for names in found.values() for name in names)
    most = min(_MOST_SHARING, max(len(found) - 1, 1))
    joined = (
        (problem, ", ".join(name for name in names if sharing[name] <= most))
        for problem, names in found.items()
    )
    return [(problem, names) for problem, names in joined if names]
