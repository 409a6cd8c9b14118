"""The short report that a command ends with."""

import shlex
from pathlib import Path

from evalmill.analysis.as_json import summary_json
from evalmill.analysis.summary import Summary, summarise_file
from evalmill.report.document import Block, Paragraph
from evalmill.report.layout import report_document
from evalmill_cli.output.documents import print_document
from evalmill_cli.terminal import print_json


def print_report(path: Path, *, as_json: bool = False) -> None:
    summary = summarise_file(path)
    command = ["evalmill", "report", str(path), *["--details"] * (len(summary.cells) > 1)]
    more = Paragraph(f"Every figure: {shlex.join(command)}", "quiet")
    print_summary(summary, more, as_json=as_json)


def print_summary(summary: Summary, *more: Block, as_json: bool) -> None:
    """The short report that a command ends with. The JSON is always whole."""
    if as_json:
        print_json(summary_json(summary))
    else:
        print_document([*report_document(summary, brief=True), *more])
