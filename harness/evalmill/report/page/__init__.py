"""The report as one HTML file that opens offline."""

import base64
import hashlib
import html
import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import BinaryIO

from evalmill.analysis.summary import Summary, read_cells, summarise
from evalmill.report.page.figures import page_data
from evalmill.report.page.traces import packed_traces
from evalmill.sweepfile import SweepReader
from evalmill.wording import plain

_SCRIPTS = ("elements", "charts", "diff", "trace", "grid", "page")


def write_page(reader: SweepReader, file: BinaryIO, ks: Sequence[int] = ()) -> Summary:
    cells = read_cells(reader)
    summary = summarise(reader.info, cells, ks)
    # Without a "<", nothing in it can end its element or start a comment.
    data = json.dumps(page_data(summary, cells), separators=(",", ":")).replace("<", "\\u003c")
    file.writelines(map(str.encode, _opening(summary.info.name, data)))
    # The traces come last, so that the page is drawn while they are still being read.
    for key, packed in packed_traces(reader, cells):
        file.write(b'<script type="text/plain" id="%b">%b</script>\n' % (key.encode(), packed))
    file.write(b"</body>\n</html>\n")
    return summary


def _opening(name: str, data: str) -> Iterator[str]:
    style = _asset("page.css")
    script = '"use strict";\n' + "\n".join(_asset(f"{each}.js") for each in _SCRIPTS)
    # Should a model's text ever become markup, it could still run nothing and fetch nothing.
    policy = (
        f"default-src 'none'; script-src {_hashed(script)}; style-src {_hashed(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    yield '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    yield f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    yield f'<title>{html.escape(plain(name))} · evalmill</title>\n<link rel="icon" href="data:,">\n'
    yield f"<style>{style}</style>\n</head>\n<body>\n{_asset('body.html')}"
    yield f'<script type="application/json" id="data">{data}</script>\n<script>{script}</script>\n'


def _asset(name: str) -> str:
    return (files(__name__) / "assets" / name).read_text(encoding="utf-8")


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
