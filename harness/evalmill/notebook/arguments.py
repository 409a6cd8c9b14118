"""Python's values as the flags and the TOML that `evalmill run` takes."""

import os
from collections.abc import Iterator, Mapping
from numbers import Real

from evalmill.errors import InputError
from evalmill.files.toml_text import toml_pairs, toml_value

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
            yield from (f"{flag}={key}={toml_value(value, key)}" for key, value in given.items())
        else:
            values = given if isinstance(given, list | tuple) else [given]
            yield from (f"{flag}={_word(value, name)}" for value in values)


def toml_of(sweep: Mapping[str, object]) -> str:
    return "\n".join(toml_pairs(sweep))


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
