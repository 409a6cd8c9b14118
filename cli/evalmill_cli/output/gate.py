"""`--fail-if-worse`: a status that a CI can tell from a breakage, and that never passes blind."""

from collections.abc import Sequence

from evalmill.analysis.comparison import Comparison
from evalmill.analysis.pairing import ComparedCell
from evalmill_cli.terminal import say

_RUNS_MISSING, _WORSE = 3, 5


def gate_status(comparisons: Sequence[Comparison], unpaired: Sequence[ComparedCell]) -> int:
    if worse := [each.b.name for each in comparisons if each.gain.direction < 0]:
        say(f"Worse: {', '.join(worse)}.")
        return _WORSE
    cells = [*(cell for each in comparisons for cell in (each.a, each.b)), *unpaired]
    if partial := dict.fromkeys(cell.name for cell in cells if cell.results.coverage.missing):
        say(
            f"Undecided: runs are missing from {', '.join(partial)}, and could hide a loss. "
            "Finish the sweep, or `evalmill rerun` its failed runs, and compare again."
        )
        return _RUNS_MISSING
    return 0
