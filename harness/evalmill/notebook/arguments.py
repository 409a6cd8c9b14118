"""Python's values as the flags and the TOML that `evalmill run` takes."""

import json
import os
from collections.abc import Iterator, Mapping
from numbers import Integral, Real

from evalmill.errors import InputError
from evalmill.wording import cut

# The keywords that take a dict, for flags that take KEY=VALUE.
_ASSIGNING = ("set", "option")
_NO_RESULTS = ("dry_run", "help", "json")


def flags_of(keywords: Mapping[str, object]) -> Iterator[str]:
    """Each is one word, so that no value is taken for a flag."""
    for name, given in keywords.items():
        flag = f"--{name.replace('_', '-')}"
        if given is None or given is False:
            continue
        if name in _NO_RESULTS:
            raise InputError(
                f"evalmill.run has no {name}: it returns results. Use {flag} in a shell."
            )
        if given is True:
            yield flag
        elif isinstance(given, Mapping) and name in _ASSIGNING:
            yield from (f"{flag}={key}={_toml(value, key)}" for key, value in given.items())
        else:
            values = given if isinstance(given, list | tuple) else [given]
            yield from (f"{flag}={_word(value, name)}" for value in values)


def toml_of(sweep: Mapping[str, object]) -> str:
    return "\n".join(_pairs(sweep))


def _word(value: object, name: str) -> str:
    if not isinstance(value, str | Real | os.PathLike):
        raise InputError(
            f"{name} takes text, a number or a list of them, not a {type(value).__name__}. A table "
            'goes in the sweep\'s dict, or in set={"model.top_p": 0.9}.'
        )
    word = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if "\0" in word:
        raise InputError(f"{name} holds a NUL character. Remove it.")
    return str(word)


def _pairs(table: Mapping[str, object]) -> Iterator[str]:
    """TOML has no null, so a key that is None is left out."""
    for key, value in table.items():
        if value is not None:
            yield f"{_toml(str(key), key)} = {_toml(value, key)}"


def _toml(value: object, key: str) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case Integral():
            return str(int(value))
        case Real():
            return repr(float(value))
        case str() | os.PathLike():
            return json.dumps(os.fspath(value), ensure_ascii=False).replace("\x7f", "\\u007f")
        case Mapping():
            return f"{{{', '.join(_pairs(value))}}}"
        case list() | tuple() | range():
            return f"[{', '.join(_toml(each, key) for each in value)}]"
    raise InputError(
        f"{cut(str(key))} holds a {type(value).__name__}, which a sweep cannot. Give text, a "
        "number, a list or a dict."
    )
