"""The names that a user may leave out: a model's, the sweep's and its file's."""

import re
from collections.abc import Callable
from typing import Any

from evalmill.hashing import content_hash
from evalmill_scheduler.spec.limits import MAX_NAME_LENGTH
from evalmill_scheduler.spec.tables import GridModel, parse_tables

_STAND_IN = "the server's model"
_MOST_FILE_NAME_BYTES = 120


def with_names(sweep: dict[str, Any], name_of: Callable[[GridModel], str]) -> dict[str, Any]:
    """`name_of` is asked about each model without a name. A sweep named None gets its model's."""
    tables = parse_tables(with_stand_ins(sweep))
    entries = {"model": tables.models, "helper": tables.helpers}
    sweep = _filled(sweep, lambda key, at: name_of(entries[key][at]))
    if sweep.get("name", "") is not None:
        return sweep
    # Not from the label: the name is part of a sweep's id, and the label is not.
    model = parse_tables({**sweep, "name": _STAND_IN}).models[0]
    name = "-".join([model.settings.name, *_checkpoint(model)])
    return {**sweep, "name": name[-MAX_NAME_LENGTH:]}


def with_stand_ins(sweep: dict[str, Any]) -> dict[str, Any]:
    """So that all else can be checked before a server is asked."""
    sweep = _filled(sweep, lambda key, at: f"{_STAND_IN} ({key} {at + 1})")
    return {**sweep, "name": _STAND_IN} if sweep.get("name", "") is None else sweep


def file_stem(sweep: dict[str, Any]) -> str:
    """For a named sweep with no TOML. Not from the label, which must not start another file."""
    model = parse_tables(sweep).models[0]
    words = [model.settings.name, *_checkpoint(model)]
    text = "-".join(words).replace("/", "-").lstrip("-")
    safe = re.sub(r"[^\w.+-]+", "-", text).encode()[-_MOST_FILE_NAME_BYTES:].decode(errors="ignore")
    safe = safe.lstrip("-.")
    return safe if safe == text != "" else f"{safe}-{content_hash(*words)[:6]}".lstrip("-")


def _checkpoint(model: GridModel) -> list[str]:
    step, revision = model.settings.step, model.settings.revision
    return [*([revision] if revision else []), *([] if step is None else [f"step-{step}"])]


def _filled(sweep: dict[str, Any], name_at: Callable[[str, int], str]) -> dict[str, Any]:
    def named(table: object, key: str, at: int) -> object:
        lacks = isinstance(table, dict) and "name" not in table
        return {"name": name_at(key, at), **table} if lacks and isinstance(table, dict) else table

    filled = dict(sweep)
    for key in sweep.keys() & {"model", "helper"}:
        if isinstance(given := sweep[key], list):
            filled[key] = [named(table, key, at) for at, table in enumerate(given)]
        else:
            filled[key] = named(given, key, 0)
    return filled
