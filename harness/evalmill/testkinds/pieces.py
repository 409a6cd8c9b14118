"""Judging tests whose answers came with the benchmark, a piece at a time."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from evalmill.benchmarks import tiers
from evalmill.benchmarks.tiers import Test
from evalmill.testkinds.kind import GradingContext
from evalmill.verdict import Verdict

# For a benchmark that sets no limit of its own.
_TEST_SECONDS = 6.0


@dataclass(frozen=True)
class Tier:
    """Tests that need no preparing: the problem's own text for them."""

    text: str
    reference_seconds = 0.0

    @classmethod
    def of(cls, given: GradingContext, plus: bool) -> "Tier":
        return cls(given.problem.plus_inputs if plus else given.problem.base_inputs)

    @property
    def size(self) -> int:
        return len(self.text)

    def to_bytes(self) -> bytes:
        return b""


def limits(given: GradingContext, count: int) -> dict[str, float]:
    """A job's time limits, for so many tests."""
    seconds = max(given.options.get("seconds", _TEST_SECONDS), given.settings.min_test_seconds)
    total = max(given.settings.task_seconds, (count + 2) * seconds)
    return {"load_seconds": seconds, "call_seconds": seconds, "total_seconds": total}


async def inputs_of(given: GradingContext, tier: Tier) -> list[bytes]:
    inputs = [text for text, _ in tiers.inline_tests(tier.text)]
    for piece in tiers.stored_pieces(tier.text):
        async with given.open_piece(piece) as tests:
            inputs += [text for text, _ in tests]
    return inputs


async def judge_pieces(
    given: GradingContext,
    tier: Tier,
    keep_going: bool,
    judge: Callable[[list[Test]], Awaitable[Verdict]],
) -> Verdict:
    pieces = tiers.stored_pieces(tier.text)
    if not pieces:
        inline = tiers.inline_tests(tier.text)
        return await judge(inline) if inline else Verdict(True)
    passed, first = 0.0, None
    for piece in pieces:
        async with given.open_piece(piece) as tests:
            verdict = await judge(tests)
        passed += verdict.score * piece.count
        if not verdict.passed:
            first = first or verdict
            if not keep_going or verdict.kind not in ("wrong_answer", "runtime_error"):
                break
    return replace(first, score=passed / tiers.count(tier.text)) if first else Verdict(True)
