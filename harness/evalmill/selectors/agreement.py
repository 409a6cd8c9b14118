"""Selection by agreement of outputs (MBR-exec). It needs inputs, and no expected answers."""

from collections import Counter
from collections.abc import Sequence

from evalmill.concurrency import together
from evalmill.loop.context import Selector
from evalmill.plugins.toolbox import Toolbox


def agreement(toolbox: Toolbox) -> Selector:
    """A candidate's score is how many, itself included, give its answer to every input.

    One that fails on any input, or returns only None, has no vote and scores 0.
    """

    async def vote(reply: str) -> tuple[str, ...] | None:
        executions = await toolbox.run_inputs(await toolbox.code_in(reply))
        answers = tuple(each.answer for each in executions)
        return answers if any(answers) and not any(each.error for each in executions) else None

    async def select(replies: Sequence[str]) -> list[float]:
        votes = await together(map(vote, replies))
        counts = Counter(each for each in votes if each)
        return [counts[each] if each else 0 for each in votes]

    return select
