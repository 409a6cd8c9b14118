"""Several selectors, of which each breaks the ties of those before it."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from evalmill.loop.context import Context, Selector
from evalmill.plugins.toolbox import Toolbox
from evalmill.settings import Part


def chain(
    toolbox: Toolbox, selectors: Annotated[list[Part], Field(min_length=1, max_length=32)]
) -> Selector:
    """A candidate's score is the number of selectors after which it still led.

    Each is asked only about those that lead, and not at all once a single one does.
    """
    members = [toolbox.selector(part) for part in selectors]

    async def select(replies: Sequence[str], context: Context) -> list[float]:
        rounds, leading = [0.0] * len(replies), list(range(len(replies)))
        for member in members:
            if len(leading) > 1:
                scores = await member([replies[place] for place in leading], context)
                best = max(scores)
                leading = [at for at, score in zip(leading, scores, strict=True) if score == best]
            for place in leading:
                rounds[place] += 1
        return rounds

    return select
