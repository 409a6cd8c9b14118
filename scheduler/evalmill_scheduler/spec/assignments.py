"""Reading `--set KEY=VALUE`. Either side may be a secret, so no message repeats what is wrong."""

import json
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evalmill.errors import InputError
from evalmill.wording import cut
from evalmill_scheduler.spec.limits import MAX_NESTING
from evalmill_scheduler.spec.locations import LISTED
from evalmill_scheduler.spec.schema import HARNESS_AXES, MODEL_AXES, TABLES

# The keys of a model that say which weights it is.
OF_WEIGHTS = ("name", "step", "revision")

_STEP = r"""(?:[\w+-]++|"[^"]*+"|'[^']*+')"""
_ASSIGNMENT = re.compile(rf"\s*({_STEP}(?:\.{_STEP}){{0,{MAX_NESTING}}})\s*=(.*)", re.DOTALL)


@dataclass(frozen=True)
class Override:
    """A key of the sweep, from the top down, and the value that a `flag` gives it."""

    flag: str
    key: tuple[str, ...]
    value: object

    @property
    def names_benchmarks(self) -> bool:
        whole = len(self.key) == 1 or self.key[-1] == "name" or self.key[-1].isdecimal()
        return self.key[0] == "benchmark" and whole

    @property
    def picks_cells(self) -> bool:
        """It says which benchmark, language or weights, rather than how they are run."""
        of_weights = self.key[0] == "model" and self.key[-1] in OF_WEIGHTS
        return of_weights or self.names_benchmarks or self.key == ("language",)


def parse_assignment(text: str) -> Override:
    if (found := _ASSIGNMENT.fullmatch(text)) is None:
        raise InputError(
            "--set takes KEY=VALUE, such as model.top_p=0.9, or model.2.top_p=0.9 for the second "
            "of several tables."
        )
    key = tuple(step[1:-1] if step[0] in "\"'" else step for step in re.findall(_STEP, found[1]))
    flag = f"--set {cut(found[1])}"
    return Override(flag, key, _value(flag, key, found[2]))


def _value(flag: str, key: tuple[str, ...], text: str) -> object:
    """As TOML reads it, unless the key takes only text, or a list of which this is the one item."""
    value, opens = _toml_value(text), text.lstrip().startswith(("[", "{"))
    if _takes(key, value) or _is_axis(key, value):
        return value
    if _takes(key, text) and not (opens and _takes(key, {})):
        return text
    if opens and value is None:
        raise InputError(
            f'{flag} is given no valid TOML. Write a list as ["a", "b"] and a table as '
            "{ key = 1 }, and put all of KEY=VALUE in 'single quotes' for the shell."
        )
    for item in () if opens else (value, text):
        if item is not None and _takes(key, [item]):
            return [item]
    return text if value is None else value


def _is_axis(key: tuple[str, ...], value: object) -> bool:
    several = isinstance(value, list) and len(value) > 1 and all(_takes(key, v) for v in value)
    return several and key[-1] in (*MODEL_AXES, *HARNESS_AXES)


def _toml_value(text: str) -> object:
    """None for what is no TOML value, or is a date. As text, Python's False would mean true."""
    if text.strip().lower() in ("true", "false"):
        return text.strip().lower() == "true"
    with suppress(ValueError, RecursionError):
        # The brackets keep a comment or a second line from being dropped unseen.
        table = tomllib.loads(f"value = [{text}]")
        if table.keys() == {"value"} and len(items := table["value"]) == 1:
            return items[0] if isinstance(items[0], str | int | float | list | dict) else None
    return None


def _takes(key: tuple[str, ...], value: object) -> bool:
    """False where the schema does not know the key."""
    picked = (key[0], *key[2:]) if key[0] in LISTED and len(key) > 2 else key
    for *table, name in (key, picked):
        shape = TABLES.get(tuple(table))
        if shape and name in shape.model_fields and value is not None:
            with suppress(ValidationError, TypeError, RecursionError):
                kind: Any = shape.model_fields[name].annotation
                TypeAdapter(kind).validate_json(json.dumps(value), strict=True)
                return True
    return False
