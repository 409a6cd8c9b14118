"""Selection by agreement of outputs (MBR-exec). It needs inputs, and no expected answers."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Literal

from evalmill.concurrency import together
from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.loop.context import Selector
from evalmill.plugins.toolbox import Toolbox
from evalmill.validators.own_tests import COUNT, Count, OwnTests


def agreement(
    toolbox: Toolbox, inputs: Literal["base", "own"] = "base", count: Count = COUNT, model: str = ""
) -> Selector:
    """A candidate's score is how many, itself included, give its answer to every input.

    One that fails on any input, or returns only None, has no vote and scores 0.
    """
    if inputs == "base" and (count, model) != (COUNT, ""):
        raise InputError('The `count` and `model` of agreement are for inputs = "own". Add that.')
    written = OwnTests(toolbox, count, model) if inputs == "own" else None

    async def run(reply: str) -> list[Execution]:
        code = await toolbox.code_in(reply)
        if written is None:
            return await toolbox.run_inputs(code, stop_on_hang=True)
        return await toolbox.run_inputs(code, await written.inputs())

    async def select(replies: Sequence[str]) -> list[float]:
        runs = await together(map(run, replies))
        if written is not None:
            # A model may write an input that no program takes, and that must not silence them all.
            taken = [any(not each.error for each in column) for column in zip(*runs, strict=True)]
            runs = [list(compress(each, taken)) for each in runs]
        votes = list(map(_vote, runs))
        counts = Counter(votes)
        return [counts[each] if each else 0 for each in votes]

    return select


def _vote(executions: Sequence[Execution]) -> tuple[str, ...] | None:
    answers = tuple(each.answer for each in executions)
    return answers if any(answers) and not any(each.error for each in executions) else None
