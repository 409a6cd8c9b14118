"""All that a page draws, from any number of sweep files. One is open at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evalmill.analysis.as_json import Json
from evalmill.analysis.leaderboard import CellScores, Leaderboard, leaderboard_of
from evalmill.analysis.summary import read_cells, summarise
from evalmill.errors import InputError
from evalmill.report.layout import legend, sweep_notes
from evalmill.report.overview import slice_blocks
from evalmill.report.page.figures import blocks_data, cell_data
from evalmill.report.page.methods import curve_data
from evalmill.report.page.names import FunctionNames
from evalmill.report.page.overview import overview_data
from evalmill.report.page.packs import CellRuns
from evalmill.sweepfile import SweepReader
from evalmill.wording import counted, plain


@dataclass(frozen=True)
class Contents:
    """`runs` go by a cell's place in `data`, with the best model's first."""

    data: Json
    runs: Mapping[int, CellRuns]


def read_contents(
    files: Mapping[Path, str], ks: Sequence[int] = (), by: str | None = None
) -> Contents:
    sweeps: list[Json] = []
    cells: dict[CellScores, Json] = {}
    runs, names, methods = [], FunctionNames(), []
    for path, name in files.items():
        # A page is passed on, so it names its files only where they have to be told apart.
        source = name if len(files) > 1 else ""
        with SweepReader(path) as reader:
            info, found = reader.info, read_cells(reader)
            try:
                summary = summarise(info, found, ks, billed=reader.billed())
            except InputError as error:
                raise InputError(f"{source}: {error}" if source else str(error)) from None
            at = {each.cell.id: len(cells) + number for number, each in enumerate(found)}
            for curve in summary.curves:
                methods.append(curve_data(curve, source) | {"cells": [at[e] for e in curve.cells]})
            for results, its, scores in zip(found, summary.cells, summary.scores, strict=True):
                places = {"sweep": len(sweeps), "names": names.read(reader, results)}
                cells[replace(scores, source=source)] = cell_data(its, results, summary) | places
                runs.append(CellRuns.of(reader, results))
        sweeps.append(
            {
                "name": info.name,
                "file": source,
                "created": info.created[:10],
                "state": info.state,
                "done": sum(each.coverage.done for each in summary.cells),
                "versions": info.versions,
                "notes": blocks_data(sweep_notes(summary)),
                "legend": blocks_data(legend(summary)),
            }
        )
    board = leaderboard_of(list(cells), by)
    for entry in board.entries:
        for column, scores in entry.cells.items():
            cells[scores] |= {"model": entry.label, "benchmark": column}
            if len(files) > 1:
                cells[scores]["label"] = board.name_of(entry, column)
    place = {scores: number for number, scores in enumerate(cells)}
    data = {
        "name": _title([each["name"] for each in sweeps]),
        "sweeps": sweeps,
        "overview": overview_data(board, place) if len(cells) > 1 else None,
        "methods": methods,
        "slices": blocks_data(slice_blocks(board)),
        "names": names.by_benchmark(),
        "cells": list(cells.values()),
    }
    return Contents(_plain(data), {place[e]: runs[place[e]] for e in _best_first(board)})


def _title(names: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    sweeps = counted(len(names), "sweep")
    if len(set(names)) == 1:
        return f"{names[0]}: {sweeps}"
    shared = os.path.commonprefix(list(names))  # noqa: RUF071
    # Only whole words, of which a step's digits are none.
    stem = shared.rstrip("0123456789")
    return f"{stem}*: {sweeps}" if stem[:-1] and not stem[-1].isalnum() else sweeps


def _best_first(board: Leaderboard) -> Iterator[CellScores]:
    """The matrix opens on the best and the step before it, so that one comes second."""
    entries = list(board.entries)
    for best in entries[:1]:
        steps = {e.step: e for e in entries if e.step is not None and e.series == best.series}
        if earlier := [step for step in steps if step < (best.step or 0)]:
            entries.insert(1, entries.pop(entries.index(steps[max(earlier)])))
    return (scores for entry in entries for scores in entry.cells.values())


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return plain(value) if isinstance(value, str) else value
