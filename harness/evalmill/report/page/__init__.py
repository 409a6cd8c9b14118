"""The report as one HTML file that opens offline."""

import json
from collections.abc import Sequence
from typing import BinaryIO

from evalmill.analysis.summary import Summary, read_cells, summarise
from evalmill.report.page.figures import page_data
from evalmill.report.page.markup import CLOSING, REPORT_SCRIPTS, Markup, assets
from evalmill.report.page.traces import packed_traces
from evalmill.sweepfile import SweepReader


def write_page(reader: SweepReader, file: BinaryIO, ks: Sequence[int] = ()) -> Summary:
    cells = read_cells(reader)
    summary = summarise(reader.info, cells, ks)
    # Without a "<", nothing in it can end its element or start a comment.
    data = json.dumps(page_data(summary, cells), separators=(",", ":")).replace("<", "\\u003c")
    body = f'{assets("body.html")}<script type="application/json" id="data">{data}</script>\n'
    markup = Markup(body, assets("page.css"), assets(*REPORT_SCRIPTS, "offline.js"))
    file.write(markup.opening(summary.info.name).encode())
    # The traces come last, so that the page is drawn while they are still being read.
    for key, packed in packed_traces(reader, cells):
        file.write(b'<script type="text/plain" id="%b">%b</script>\n' % (key.encode(), packed))
    file.write(CLOSING.encode())
    return summary
