"""The generations of bigcode-evaluation-harness for MultiPL-E and HumanEvalPack."""

import re
from collections.abc import Sequence

from evalmill.benchmarks.problem import Problem
from evalmill.languages import known_name

_TASK = re.compile(r"(multiple|humaneval(?:synthesize|fixtests|fixdocs))-([a-z]+)", re.I)
_FIXING = {"humanevalfixtests": {"task": "fix"}, "humanevalfixdocs": {"task": "fix-docs"}}


def task_in(file_name: str) -> tuple[str, dict[str, str]] | None:
    """The benchmark and the options of the task that a file is named after."""
    if not (found := _TASK.search(file_name)):
        return None
    task, language = found[1].lower(), known_name(found[2]) or found[2]
    if (task, language) == ("multiple", "python"):
        return None
    benchmark = "multipl-e" if task == "multiple" else "humanevalpack"
    return benchmark, {"language": language, **_FIXING.get(task, {})}


def ids_by_prompt(lists: list[list[str]], problems: Sequence[Problem]) -> list[str] | None:
    """A generation begins with its prompt. Copies of these benchmarks differ in their order."""
    starts = [problem.start.strip() for problem in problems]
    ids = []
    for number, codes in enumerate(lists):
        code = codes[0].lstrip() if codes else ""
        places = [at for at, start in enumerate(starts) if start and code.startswith(start)] or [
            at for at, start in enumerate(starts) if start and start.rpartition("\n")[2] in code
        ]
        if codes and number not in places and len(places) != 1:
            return None
        ids.append(problems[number if number in places else places[0]].task_id if codes else "")
    return ids
