"""What a report calls a cell's tests. It speaks of hidden ones only where there are some."""

from collections.abc import Sequence

from evalmill.sweepfile.records import Tier

Tiers = Sequence[Tier]


def titles(tiers: Tiers) -> dict[Tier, str]:
    """A title for each column. The first is that of the headline, which counts every test."""
    if len(tiers) > 1:
        return {tier: f"{tier} tests" for tier in tiers}
    return {"plus": "hidden tests"} if "plus" in tiers else {"base": "tests"}


def headline(tiers: Tiers) -> str:
    return titles(tiers)[tiers[0]]


def on_tests(tiers: Tiers) -> str:
    """Words to put after a score, with a space before them, or nothing."""
    return f" on the {headline(tiers)}" if "plus" in tiers else ""


def of_tests(tiers: Tiers) -> str:
    """Words to put after a table's title, with a comma before them, or nothing."""
    return f", {headline(tiers)}" if "plus" in tiers else ""


def shared(several: Sequence[Tiers]) -> Tiers:
    """The tiers to show for several cells at once. Unlike ones have just "tests" in common."""
    return several[0] if len(set(map(tuple, several))) == 1 else ("base",)


def column(tier: Tier, tiers: Tiers) -> Tier:
    """Where the figures of a column are. A lone one counts every test, as plus does."""
    return tier if len(tiers) > 1 else "plus"
