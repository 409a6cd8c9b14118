"""The words that tell one point of a table from its others."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from evalmill.settings import HarnessSettings, ModelSettings
from evalmill_scheduler.spec.axes import Axis, Choice, size_of
from evalmill_scheduler.spec.schema import PART_KEYS

_SHORT = re.compile(r"[\w.+/:@-]{1,40}")
_MOST_WORDS = 3
_TABLE_KEYS = {*ModelSettings.model_fields, *HarnessSettings.model_fields}


@dataclass(frozen=True)
class Word:
    """A value as a label shows it, at the `path` of its axis."""

    path: tuple[str, ...]
    value: str

    @property
    def key(self) -> str:
        """The key of the table that it is under."""
        return self.path[0]


def words_of(choices: Sequence[Choice]) -> list[Word]:
    return [word for axis, index in choices for word in _words_on(axis)[index]]


def spelled(words: Sequence[Word]) -> list[str]:
    """An option goes by its own name, and by its part's too if that could be mistaken."""
    names, texts = Counter(word.path[-1] for word in words), []
    for word in words:
        *above, name = (step if _SHORT.fullmatch(step) else "option" for step in word.path)
        plain = word.key in PART_KEYS and names[name] == 1 and name not in _TABLE_KEYS
        texts.append(f"{'.'.join([name] if plain else [*above[-1:], name])}={word.value}")
    return texts


@lru_cache(maxsize=32)
def _words_on(axis: Axis) -> list[list[Word]]:
    """Values that are too long to show, or would look alike, go by their place in the list."""
    described = [_describe(axis, value) for value in axis.values]
    counts = Counter(tuple(words) for words in described)
    return [
        words
        if 0 < len(words) <= _MOST_WORDS
        and counts[tuple(words)] == 1
        and all(_SHORT.fullmatch(word.value) for word in words)
        else [Word(axis.path, f"#{number}")]
        for number, words in enumerate(described, 1)
    ]


def _describe(axis: Axis, value: Any) -> list[Word]:
    if not isinstance(value, dict):
        return [Word(axis.path, _text(value))]
    name = _name(value)
    alike = [v if isinstance(v, dict) else {} for v in axis.values if _name(v) == name]
    path = (*axis.path, name) if name else axis.path
    options = [
        Word((*path, key), _text(item))
        for key, item in value.items()
        if key != "name" and size_of(item) == 1 and any(each.get(key) != item for each in alike)
    ]
    return [Word(axis.path, name), *options] if name else options


def _name(part: Any) -> str:
    name = part.get("name") if isinstance(part, dict) else part
    return name if isinstance(name, str) else ""


def _text(value: Any) -> str:
    if isinstance(value, Axis):
        return _text(value.values[0])
    if isinstance(value, list):
        return "+".join(map(_text, value)) or "none"
    if isinstance(value, dict | str):
        return _name(value)
    return json.dumps(value).removesuffix(".0")
