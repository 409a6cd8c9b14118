"""Selection by agreement with the model's own tests (CodeT)."""

import math
from collections import Counter
from collections.abc import Sequence

from evalmill.concurrency import together
from evalmill.loop.context import Selector
from evalmill.plugins.toolbox import Toolbox
from evalmill.validators.own_tests import COUNT, Count, OwnTests


def own_tests(toolbox: Toolbox, count: Count = COUNT, model: str = "") -> Selector:
    """Candidates that pass the same tests are a group, which scores those tests × √(its size)."""
    written = OwnTests(toolbox, count, model)

    async def passes(reply: str) -> tuple[bool, ...]:
        return tuple(each.passed for each in await written.verdicts(await toolbox.code_in(reply)))

    async def select(replies: Sequence[str]) -> list[float]:
        results = await together(map(passes, replies))
        sizes = Counter(results)
        # One root of a whole number, so that equal scores are equal floats.
        return [math.sqrt(sum(each) ** 2 * sizes[each]) for each in results]

    return select
