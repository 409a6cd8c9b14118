"""Which code of its plugins made a cell's runs, and what to say when that is not one code."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from evalmill.plugins.registry import spoken
from evalmill.sweepfile import rows
from evalmill.sweepfile.encoding import Codec
from evalmill.sweepfile.records import Cell, SweepInfo
from evalmill.wording import quote
from evalmill_scheduler.dispatch.recording import DispatchEvent
from evalmill_scheduler.protocol.messages import Finished

_MOST_NAMED = 3


@dataclass(frozen=True)
class PluginCode:
    """The digest that the sweep was last planned with, and those that workers finished runs with.

    Only a worker knows what it has loaded. Runs of 0.1 left no digest.
    """

    planned: str
    ran: tuple[str, ...] = ()


_STORED: Codec[dict[str, PluginCode]] = Codec(dict[str, PluginCode])


def code_of(db: sqlite3.Connection, cell: int) -> dict[str, PluginCode]:
    return _STORED.load(rows.get_meta(db, f"plugins {cell}", "{}"))


def plan_code(db: sqlite3.Connection, cell: int, digests: Mapping[str, str]) -> None:
    stored = code_of(db, cell)
    for plugin, digest in digests.items():
        stored[plugin] = replace(stored.get(plugin, PluginCode(digest)), planned=digest)
    if stored:
        _put(db, cell, stored)


def has_other_code(db: sqlite3.Connection, cell: int, digests: Mapping[str, str]) -> bool:
    stored = code_of(db, cell).items()
    return any(digests.get(plugin, code.planned) != code.planned for plugin, code in stored)


def with_code_notes(
    db: sqlite3.Connection, info: SweepInfo, cells: Sequence[Cell], events: Iterable[DispatchEvent]
) -> SweepInfo:
    """Within the events' transaction. Reports repeat a sweep's notes."""
    notes = list(info.notes)
    for dispatch, event in events:
        if isinstance(event, Finished) and event.plugins:
            notes += _record(db, cells, dispatch.run.cell, event.plugins)
    if len(notes) > len(info.notes):
        rows.put_info(db, info := replace(info, notes=tuple(dict.fromkeys(notes))))
    return info


def _record(
    db: sqlite3.Connection, cells: Sequence[Cell], cell: int, loaded: Mapping[str, str]
) -> list[str]:
    stored, notes = code_of(db, cell), []
    for plugin, code in stored.items():
        if (digest := loaded.get(plugin)) is None or digest in code.ran:
            continue
        stored[plugin] = replace(code, ran=(*code.ran, digest))
        _put(db, cell, stored)
        if _made_otherwise(db, cells, plugin, digest):
            notes.append(
                f"The code of {spoken(plugin)} changed while this sweep was made, so its figures "
                "mix runs of the old code and of the new. --new makes them all with one."
            )
        elif digest != code.planned:
            notes.append(
                f"Runs were made by other code of {spoken(plugin)} than this sweep was started "
                "with. A worker keeps the code that it first loaded, until it is restarted."
            )
    return notes


def changed_plugins(
    db: sqlite3.Connection, cells: Sequence[Cell], digests: Mapping[str, str]
) -> list[str]:
    """A sentence for each plugin whose code, as `digests` have it, did not make the cells' runs."""
    told = []
    for plugin in sorted({plugin for cell in cells for plugin in code_of(db, cell.id)}):
        if plugin in digests and (old := _made_otherwise(db, cells, plugin, digests[plugin])):
            labels = ", ".join(quote(cell.label) for cell in old[:_MOST_NAMED])
            more = f" and {len(old) - _MOST_NAMED:,} more" if len(old) > _MOST_NAMED else ""
            told.append(
                f"the code of {spoken(plugin)} has changed, and the old code made stored runs of "
                f"{labels}{more}."
            )
    return told


def _made_otherwise(
    db: sqlite3.Connection, cells: Iterable[Cell], plugin: str, digest: str
) -> list[Cell]:
    codes = ((cell, code_of(db, cell.id).get(plugin)) for cell in cells)
    return [cell for cell, code in codes if code and set(code.ran) - {digest}]


def _put(db: sqlite3.Connection, cell: int, stored: dict[str, PluginCode]) -> None:
    rows.put_meta(db, f"plugins {cell}", _STORED.dump(stored))
