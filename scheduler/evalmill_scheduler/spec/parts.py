"""Looking into validators and strategies that have already been checked."""

from collections.abc import Iterable
from typing import Any

from evalmill.settings import Part

_COMBINATORS = ("all", "any", "vote")


def named(part: Part) -> tuple[str, dict[str, Any]]:
    """Its name and its options."""
    return (part, {}) if isinstance(part, str) else (str(part.get("name")), part)


def validator_names(parts: Iterable[Part]) -> set[str]:
    """The validators that do the work, however they are combined."""
    names = set()
    for name, options in map(named, parts):
        if name not in _COMBINATORS:
            names.add(name)
            continue
        for members in options.values():
            if isinstance(members, list):
                names |= validator_names(members)
    return names
