"""The cell or problem that a user means."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from evalmill.errors import InputError
from evalmill.sweepfile.records import Cell

_MOST_LISTED = 20


def choose_cell(cells: Sequence[Cell], wanted: str, path: Path) -> Cell:
    """By its label, its place in the file from 1, or words that only its label has."""
    words = set(wanted.split())
    for found in (
        [cell for cell in cells if cell.label == wanted],
        [cell for place, cell in enumerate(cells, 1) if str(place) == wanted],
        [cell for cell in cells if words and words <= set(cell.label.split())],
    ):
        if len(found) == 1:
            return found[0]
    fault = "has several cells that match" if found else "has no cell"
    raise InputError(f"{path} {fault} {wanted!r}. Give a label or a number: {listed(cells)}.")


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
