"""How a command ends: with a short report, or with the status of `--fail-if-worse`."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from evalmill.analysis.as_json import summary_json
from evalmill.analysis.comparison import Comparison
from evalmill.analysis.pairing import ComparedCell
from evalmill.analysis.summary import Summary, summarise_file
from evalmill.report.document import Paragraph
from evalmill.report.layout import report_document
from evalmill_cli.output.documents import print_document
from evalmill_cli.terminal import print_json, say

_RUNS_MISSING, _WORSE = 3, 5


def print_report(path: Path, *, as_json: bool = False) -> None:
    summary = summarise_file(path)
    command = ["evalmill", "report", str(path), *["--details"] * (len(summary.cells) > 1)]
    more = Paragraph(f"Every figure: {shlex.join(command)}", "quiet")
    print_summary(summary, more, as_json=as_json)


def print_summary(summary: Summary, *more: Paragraph, as_json: bool) -> None:
    """The short report that a command ends with. The JSON is always whole."""
    if as_json:
        print_json(summary_json(summary))
    else:
        print_document([*report_document(summary, brief=True), *more])


def gate_status(comparisons: Sequence[Comparison], unpaired: Sequence[ComparedCell]) -> int:
    """A status that a CI can tell from a breakage, and that never passes blind."""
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
