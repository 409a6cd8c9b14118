"""A report's blocks as a notebook shows them. Labels stay text."""

from collections.abc import Iterable, Sequence
from html import escape

from rich.cells import cell_len

from evalmill.report.document import Block, Heading, Paragraph, Table
from evalmill.wording import plain


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_aligned(b) if isinstance(b, Table) else plain(b.text) for b in blocks)


def _aligned(table: Table) -> str:
    rows = [list(map(plain, cells)) for cells in (table.header, *(r.cells for r in table.rows))]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = (
        [text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def as_html(blocks: Iterable[Block]) -> str:
    parts = (_table(b) if isinstance(b, Table) else _paragraph(b) for b in blocks)
    # Jupyter would typeset what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str], tone: str) -> str:
        return f"<tr>{''.join(_element(tag, text, tone) for text in cells)}</tr>"

    body = "".join(row("td", each.cells, each.tone) for each in table.rows)
    return f"<table><thead>{row('th', table.header, '')}</thead><tbody>{body}</tbody></table>"


def _element(tag: str, text: str, tone: str) -> str:
    inner = escape(plain(text))
    return f"<{tag}><b>{inner}</b></{tag}>" if tone == "strong" else f"<{tag}>{inner}</{tag}>"


def _paragraph(block: Heading | Paragraph) -> str:
    return _element("p", block.text, block.tone if isinstance(block, Paragraph) else "strong")
