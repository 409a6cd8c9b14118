"""Reports on a sweep file: its figures, as text, Markdown or JSON."""

import shlex
from pathlib import Path

from evalmill.analysis.as_json import summary_json
from evalmill.analysis.summary import summarise_file
from evalmill.report.document import Paragraph
from evalmill.report.layout import report_document
from evalmill_cli.output.documents import print_document
from evalmill_cli.terminal import print_json

__all__ = ["print_document", "print_report", "report_document", "summary_json"]


def print_report(path: Path, *, as_json: bool = False) -> None:
    """The short report that a command ends with. The JSON is always whole."""
    summary = summarise_file(path)
    if as_json:
        print_json(summary_json(summary))
    else:
        more = Paragraph(f"Every figure: evalmill report {shlex.quote(str(path))}", "quiet")
        print_document([*report_document(summary, brief=True), more])
