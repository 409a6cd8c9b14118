"""Every figure, comparison and warning of a sweep file, as plain data."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from evalmill.analysis.as_json import comparisons_json, summary_json
from evalmill.analysis.comparison import compare_pairs
from evalmill.analysis.pairing import pair_up
from evalmill.analysis.summary import summarise_file

__all__ = ["compare", "report"]


def report(path: str | PathLike[str], *, k: Sequence[int] = ()) -> dict[str, Any]:
    """What `evalmill report --json` prints."""
    return summary_json(summarise_file(Path(path), k))


def compare(
    a: str | PathLike[str], b: str | PathLike[str] | None = None, *, baseline: bool = False
) -> dict[str, Any]:
    """What `evalmill compare --json` prints. Each side is FILE, or FILE:CELL."""
    pairs, unpaired = pair_up(fspath(a), None if b is None else fspath(b))
    return comparisons_json(compare_pairs(pairs, "baseline" if baseline else "harness"), unpaired)
