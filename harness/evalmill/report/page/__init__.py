"""The report as one HTML file that opens offline."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from evalmill.report.page.contents import read_contents
from evalmill.report.page.markup import CLOSING, REPORT_SCRIPTS, REPORT_STYLES, Markup, assets
from evalmill.report.page.packs import Packs


def write_page(
    files: Mapping[Path, str], page: BinaryIO, ks: Sequence[int] = (), by: str | None = None
) -> str:
    """`files` has what to call each. Gives a paragraph on the traces that it left out, or ""."""
    contents = read_contents(files, ks, by)
    body = assets("body.html") + _element("data", contents.data)
    markup = Markup(body, assets(*REPORT_STYLES), assets(*REPORT_SCRIPTS, "offline.js"))
    page.write(markup.opening(contents.data["name"]).encode())
    # The traces come last, so that the page is drawn while they are still being read.
    packs = Packs(contents.runs)
    page.writelines(packs)
    page.write((_element("ending", packs.left_out) + CLOSING).encode())
    return packs.left_out


def _element(name: str, value: object) -> str:
    # Without a "<", nothing in it can end its element or start a comment.
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>\n'
