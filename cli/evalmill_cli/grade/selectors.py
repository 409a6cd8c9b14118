"""The selectors that `--select` names."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalmill.assembly import declared
from evalmill.errors import InputError
from evalmill.settings import HarnessSettings, Part
from evalmill.wording import cut

IN_A_SWEEP = "`grade` calls none: in a sweep's [harness], set `candidates` and name it as `select`."
_EXAMPLE = """--select '{ name = "chain", selectors = ["base-tests", "agreement"] }'"""


@dataclass(frozen=True)
class NamedSelector:
    """`once` has the names of what it would ask a model, once for each problem."""

    name: str
    part: Part
    once: frozenset[str]


def read_selectors(texts: Sequence[str]) -> list[NamedSelector]:
    """Checked as a sweep checks them. One that is named twice counts once."""
    found: list[NamedSelector] = []
    for text in texts:
        part = _part(text.strip())
        try:
            needs = declared(HarnessSettings(candidates=2, select=part))
        except InputError as error:
            hint = f" Repeat --select to compare several, or write {_EXAMPLE}."
            is_list = isinstance(part, str) and "," in part
            raise InputError(f"--select: {error}{hint * is_list}") from None
        if needs.held:
            raise InputError(f"--select {_name(part)} needs a model. {IN_A_SWEEP}")
        if all(part != each.part for each in found):
            name = _name(part)
            name += f" #{len(found) + 1}" * any(name == each.name for each in found)
            found.append(NamedSelector(name, part, frozenset(needs.once)))
    return found


def _part(text: str) -> Part:
    if not text.startswith("{"):
        return text
    try:
        table = HarnessSettings(**tomllib.loads(f"select = {text}")).select
    except (ValueError, RecursionError):
        raise InputError(
            f"--select {cut(text)} is no name and no table of TOML. Write it as in {_EXAMPLE}."
        ) from None
    assert isinstance(table, dict)
    return name if len(table) == 1 and isinstance(name := table.get("name"), str) else table


def _name(value: Any) -> str:
    """As in `chain(base-tests, agreement(inputs=own))`."""
    if isinstance(value, list):
        return ", ".join(map(_name, value))
    if not isinstance(value, dict):
        return cut(" ".join(str(value).split()))
    options = ", ".join(
        _name(option) if key == "selectors" else f"{key}={_name(option)}"
        for key, option in value.items()
        if key != "name"
    )
    return str(value.get("name", "")) + f"({options})" * bool(options)
