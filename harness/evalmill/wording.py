"""How messages and reports put users' and models' text, and counts, into words."""

import difflib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

# Control characters but for tab and newline, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text with everything that a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match.group())[1:-1], text)


_LONGEST_QUOTE = 80


def cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def quote(text: str) -> str:
    return json.dumps(cut(text), ensure_ascii=False)


def nearest(wrong: str, choices: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    folded = {choice.casefold(): choice for choice in choices}
    typed = unicodedata.normalize("NFKC", cut(wrong)).casefold()
    found = difflib.get_close_matches(typed, folded, n=1, cutoff=cutoff)
    return folded[found[0]] if found else None


def did_you_mean(wrong: str, choices: Iterable[str], show: Callable[[str], str] = quote) -> str:
    """A sentence with a space before it, or nothing."""
    right = nearest(wrong, choices)
    return "" if right is None else f" Did you mean {show(right)}?"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def natural_order(name: str) -> str:
    """A sort key that puts 2 before 10."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name)


def clip(text: str, limit: int) -> str:
    """Keeps both ends: a traceback has its cause last."""
    if len(text) <= limit:
        return text
    return f"{text[: limit * 2 // 3]} [...] {text[-(limit // 3) :]}"


def some_of(names: Sequence[str], most: int = 4) -> str:
    """As a list in a sentence, which ends in a count if there are many."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
