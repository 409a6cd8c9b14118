"""Strict validation of one table, with pydantic's complaints put in the file's terms."""

import json
import re
from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evalmill.errors import InputError
from evalmill.wording import nearest, quote
from evalmill_scheduler.spec.locations import REPEATABLE, Location, place
from evalmill_scheduler.spec.schema import MODEL_AXES, PART_KEYS, TABLES
from evalmill_scheduler.spec.server_ref import KEY_ADVICE

Table = TypeVar("Table", bound=BaseModel)

_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "tuple_type": "a list in [brackets]",
    "dict_type": "a table",
    "model_type": "a table",
    "literal_error": "{expected}",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than_equal": "at most {le:g}",
}
_EXAMPLES = {
    "benchmark": 'benchmark = "starter" at the top of the file',
    "name": 'name = "...": for a model, the name that its server gives it',
    "prompt": "prompt = the dollars for a million prompt tokens",
    "completion": "completion = the dollars for a million completion tokens",
}
# What other tools call our keys, where the spelling is too far off to guess.
_OTHER_NAMES = {
    "base_url": "url",
    "api_base": "url",
    "dataset": "benchmark",
    "n": "samples",
    "epochs": "samples",
    "tasks": "problems",
    "model": "name",
    "system_prompt": "system",
    "retries": "max_attempts",
    "selector": "select",
}
_SERVER_OPTIONS = ("top_k", "min_p", "repetition_penalty", "frequency_penalty", "presence_penalty")
_BARE_VALUE = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false")
_SECRET_KEYS = ("key", "token", "password", "secret")


def validate(schema: type[Table], table: Mapping[str, object], location: Location) -> Table:
    try:
        # By way of JSON, where strict pydantic takes a list for a tuple and 1 for 1.0.
        return schema.model_validate_json(json.dumps(table), strict=True)
    except ValidationError as error:
        # A misspelt key also leaves one missing, and says more.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise InputError(_explain(first, (*location, *first["loc"]))) from None


def _explain(error: ErrorDetails, location: Location) -> str:
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden":
        table, key = location[:-1], str(location[-1])
        return f"unknown key {quote(key)} in {place(table)}. {_fix_for_key(table, key)}"
    if kind == "missing":
        return f"{place(location[:-1])} has no {location[-1]}. Add {_EXAMPLES[str(location[-1])]}."
    if location[-1] == "str" and any(key in location for key in (*PART_KEYS, "benchmark")):
        return (
            f"{place(location[:-1])} must be a name in quotes, or a table with a name and its "
            f"options, not {_describe(value)}.{_fix_for_value(location[:-1], value, kind)}"
        )
    if kind in ("too_short", "string_too_short"):
        return f"{place(location)} is empty. Give it a value."
    if kind == "too_long":
        return f"{place(location)} may have at most {context['max_length']} items. Split the sweep."
    if kind == "value_error":
        return f"{place(location)} {context['error']}."
    if kind not in _EXPECTED:
        return f"{place(location)} is wrong: {error['msg']}."
    expected = _EXPECTED[kind].format(**context).replace("'", '"')
    fix = _fix_for_value(location, value, kind)
    return f"{place(location)} must be {expected}, not {_describe(value, location)}.{fix}"


def _describe(value: object, location: Location = ()) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a table"
    if "api_key_env" in location:
        return "a bare value"
    return f"the text {quote(value)}" if isinstance(value, str) else json.dumps(value)


def _fix_for_value(location: Location, value: object, kind: str) -> str:
    if isinstance(value, list) and kind != "model_type":
        if location[0] == "helper":
            return " A helper has no axes: give one value."
        *axes, last = MODEL_AXES
        repeat = f", or repeat [[{location[0]}]]" if location[0] in REPEATABLE else ""
        return (
            f" Only a harness's settings, and a model's {', '.join(axes)} and {last}, make an "
            f"axis: give one value{repeat}."
        )
    if isinstance(value, str) and kind == "tuple_type":
        return f" Write [{quote(value)}]."
    if isinstance(value, str) and kind in ("int_type", "float_type", "bool_type"):
        if _BARE_VALUE.fullmatch(value):
            return " Write it without quotes."
        return (
            "" if kind == "bool_type" else " Write a number as 0.5 or 1000, and a list as [1, 2]."
        )
    return ""


def _fix_for_key(location: Location, key: str) -> str:
    here = tuple(step for step in location if isinstance(step, str))
    known = list(TABLES[here].model_fields)
    if key in _SECRET_KEYS and "api_key_env" in known:
        return KEY_ADVICE
    if key in _SERVER_OPTIONS and "extra_body" in known:
        return f"Options of the server go in extra_body: extra_body = {{ {key} = ... }}."
    if _OTHER_NAMES.get(key) in known:
        return f"Did you mean {quote(_OTHER_NAMES[key])}?"
    homes: dict[str, tuple[str, ...]] = {}
    for table in sorted(TABLES, key=lambda table: table[: len(here)] != here):
        for name in TABLES[table].model_fields:
            homes.setdefault(name, table)
    right = key if key in homes else _OTHER_NAMES.get(key) or nearest(key, known, cutoff=0.75)
    right = right or nearest(key, homes, cutoff=0.75) or nearest(key, known)
    if right is None:
        return f"The keys here are {', '.join(known)}."
    if right in known:
        return f"Did you mean {quote(right)}?"
    home = f"in [{'.'.join(homes[right])}]"
    if not homes[right]:
        home = "at the top of the file, above the first [table]"
    if right == key:
        return f"It belongs {home}."
    return f"Did you mean {quote(right)}, which belongs {home}?"
