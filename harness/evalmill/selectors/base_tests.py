"""Selection by the benchmark's visible tests."""

from collections.abc import Sequence

from evalmill.concurrency import together
from evalmill.loop.context import Selector
from evalmill.plugins.toolbox import Toolbox

# A program can answer every test and still fail, as by running over the time for them all.
_BEST_FAILURE = 0.9999


def base_tests(toolbox: Toolbox) -> Selector:
    """A candidate's score is the fraction of the base tests that it passes."""

    async def score(reply: str) -> float:
        verdict = await toolbox.check_base(await toolbox.code_in(reply))
        return 1.0 if verdict.passed else min(verdict.score, _BEST_FAILURE)

    async def select(replies: Sequence[str]) -> list[float]:
        return await together(map(score, replies))

    return select
