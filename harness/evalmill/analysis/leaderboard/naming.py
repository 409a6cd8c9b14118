"""Names that say no more than it takes to tell their owners apart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def unique_names(
    things: Sequence[T], name: Callable[[T], str], details: Sequence[Callable[[T], str]]
) -> list[str]:
    """Where names clash, each detail in turn is added if it differs among them."""
    names = [name(each) for each in things]
    for detail in details:
        clashes: defaultdict[str, list[int]] = defaultdict(list)
        for place, each in enumerate(names):
            clashes[each].append(place)
        for places in clashes.values():
            words = [detail(things[place]) for place in places] if len(places) > 1 else []
            if len(set(words)) > 1:
                for place, word in zip(places, words, strict=True):
                    names[place] = f"{names[place]} {word}".rstrip()
    counts = Counter(names)
    return [n if counts[n] == 1 else f"{n} #{place}" for place, n in enumerate(names, 1)]
