"""What the key of a journal's entry says of where in a run it was made."""

import re
from typing import NamedTuple

SELECT = "select"
ONCE = "once/"
STEERED = "steered/"

_IN_AN_ATTEMPT = re.compile(r"(?:candidate(\d+)/)?(\d+)/(generate|validate|repair)[^/]*(/)?")


class Place(NamedTuple):
    """`attempt` counts within the candidate. A call is `inner` unless the node itself made it."""

    node: str
    candidate: int = 1
    attempt: int = 1
    inner: bool = True


def candidate_prefix(candidate: int) -> str:
    """The first has none: it is the run as it would be without the others."""
    return f"candidate{candidate}/" if candidate > 1 else ""


def first_generation(candidate: int = 1) -> str:
    """Cells that differ only in their harness share these."""
    return f"{candidate_prefix(candidate)}1/generate"


def place_of(key: str) -> Place | None:
    if found := _IN_AN_ATTEMPT.match(key):
        return Place(found[3].title(), int(found[1] or 1), int(found[2]), bool(found[4]))
    if key.startswith(ONCE):
        return Place("Prepare")
    return Place("Select") if key.startswith(f"{SELECT}/") else None
