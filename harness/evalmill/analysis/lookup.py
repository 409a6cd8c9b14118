"""The cell or problem that a user means."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from evalmill.analysis.labels import column_of, row_of
from evalmill.errors import InputError
from evalmill.sweepfile.records import Cell
from evalmill.wording import did_you_mean

_MOST_LISTED = 20


def choose_cell(cells: Sequence[Cell], wanted: str, path: Path) -> Cell:
    """As `choose_cells`, where there has to be just one."""
    first, *more = _one(cells, wanted) or choose_cells(cells, wanted, path)
    if more:
        raise _refusal(cells, wanted, path, several=True)
    return first


def _one(cells: Sequence[Cell], wanted: str) -> list[Cell]:
    """By its label, its place in the file from 1, or words that only its label has."""
    ways = (
        [cell for cell in cells if cell.label == wanted],
        [cell for place, cell in enumerate(cells, 1) if str(place) == wanted],
        _by_words(cells, wanted),
    )
    return next((found for found in ways if len(found) == 1), [])


def _by_words(cells: Sequence[Cell], wanted: str) -> list[Cell]:
    words = set(wanted.split())
    return [cell for cell in cells if words and words <= set(cell.label.split())]


def choose_cells(cells: Sequence[Cell], wanted: str, path: Path) -> list[Cell]:
    """A model's cells on every benchmark, or one cell, or every model's on one benchmark.

    A model comes before a place in the file, since its label may be a number.
    """
    by_words = _by_words(cells, wanted)
    one_each = len(set(map(column_of, by_words))) == len(by_words)
    if found := (
        [cell for cell in cells if cell.label == wanted]
        or [cell for cell in cells if row_of(cell) == wanted]
        or _one(cells, wanted)
        or [cell for cell in cells if column_of(cell) == wanted]
        or by_words * one_each
    ):
        return found
    raise _refusal(cells, wanted, path, several=bool(by_words))


def _refusal(cells: Sequence[Cell], wanted: str, path: Path, *, several: bool) -> InputError:
    fault = "has several cells that match" if several else "has no cell"
    near = "" if several else did_you_mean(wanted, map(row_of, cells), repr)
    return InputError(
        f"{path} {fault} {wanted!r}.{near} Give a label or a number: {listed(cells)}."
    )


def listed(cells: Sequence[Cell]) -> str:
    names = [f"{place} {cell.label!r}" for place, cell in enumerate(cells[:_MOST_LISTED], 1)]
    more = len(cells) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")


def choose_problem(cells: Sequence[Cell], wanted: str, path: Path) -> str:
    """By its id, in any case, or by the part after the slash."""
    problems = list(dict.fromkeys(problem for cell in cells for problem in cell.problems))
    if wanted in problems:
        return wanted
    folded = wanted.casefold()
    found = [p for p in problems if folded in (p.casefold(), p.casefold().rpartition("/")[2])]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{wanted!r} could be {' or '.join(found)}. Give the whole id.")
    near = difflib.get_close_matches(wanted, problems, n=1, cutoff=0)
    hint = f" The nearest is {near[0]!r}." if near else ""
    raise InputError(f"{path} has no problem {wanted!r}.{hint}")
