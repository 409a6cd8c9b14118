"""A document in the terminal, or as Markdown. In both, a name is only ever text."""

import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.table import Table as RichTable
from rich.text import Text

from evalmill.errors import InputError
from evalmill.report.document import Block, Heading, Paragraph, Table, Tone
from evalmill.wording import plain
from evalmill_cli.terminal import stdout

_STYLES: dict[Tone, str] = {"plain": "", "strong": "bold", "quiet": "dim", "warning": "yellow"}

# Markup, and what makes a link or a mention. An underscore inside a word is none of them.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|(?<!pass)@"
    r"|^[-+=](?![\d.])|(?<=\d)[.)](?= )"
)
# Where a table is too wide, an interval goes under its figure, rather than break in the middle.
_INTERVAL = re.compile(r"(?<=\d) (?=\[[-+]?\d)")


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n").replace("\t", " ")


def choose_printer(*, as_json: bool, as_markdown: bool) -> Callable[[Iterable[Block]], object]:
    if as_json and as_markdown:
        raise InputError("Give --json or --markdown, not both.")
    return (lambda blocks: sys.stdout.write(markdown(blocks))) if as_markdown else print_document


def print_document(blocks: Iterable[Block]) -> None:
    previous: Block | None = None
    for block in blocks:
        if previous and (not isinstance(block, Paragraph) or _stands_apart(block, previous)):
            stdout.print()
        if isinstance(block, Heading):
            style = "bold cyan" if block.level > 1 else "bold"
            stdout.print(Text(one_line(block.text), style))
        elif isinstance(block, Paragraph):
            stdout.print(Text(one_line(block.text), _STYLES[block.tone]))
        else:
            stdout.print(_rich_table(block), crop=False)
        previous = block


def _stands_apart(paragraph: Paragraph, previous: Block) -> bool:
    if isinstance(previous, Paragraph):
        return "strong" in (paragraph.tone, previous.tone)
    return isinstance(previous, Table)


def _rich_table(table: Table) -> RichTable:
    shown = RichTable(box=None, pad_edge=False, header_style="bold")
    header = [*map(one_line, table.header)]
    for title in header:
        shown.add_column(Text(title), overflow="fold")
    lines = [[*map(one_line, row.cells)] for row in table.rows]
    columns = zip_longest(header, *lines, fillvalue="")
    width = sum(max(map(cell_len, column)) + 2 for column in columns) - 2
    if width > stdout.width and any(_INTERVAL.search(cell) for line in lines for cell in line):
        if stdout.is_terminal or "COLUMNS" in os.environ:
            lines = _narrowed(lines, header[0], width - stdout.width)
        else:
            # A log has no width, and a row on one line can be searched for.
            shown.width = width
    for row, (first, *rest) in zip(table.rows, lines, strict=True):
        indent = " " if row.tone == "quiet" else ""
        shown.add_row(Text(indent + first), *map(Text, rest), style=_STYLES[row.tone])
    return shown


def _narrowed(lines: list[list[str]], title: str, excess: int) -> list[list[str]]:
    """With its long names on two lines, or else its intervals: whichever takes fewer."""
    names = [line[0] for line in lines]
    room = max(map(cell_len, [title, *names])) - excess
    if room >= max(map(cell_len, [title, *" ".join(names).split()])):
        wrapped = [textwrap.wrap(name, room, break_on_hyphens=False) for name in names]
        if sum(map(len, wrapped)) < 2 * len(lines):
            return [["\n".join(name), *line[1:]] for name, line in zip(wrapped, lines, strict=True)]
    return [[_INTERVAL.sub("\n", cell) for cell in line] for line in lines]


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown_block, blocks)) + "\n"


def _markdown_block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_escaped(block.text)}"
    if isinstance(block, Paragraph):
        return ("> " if block.tone == "warning" else "") + _escaped(block.text, block.tone)
    lines = [_markdown_row(block.header, "plain"), "|" + "---|" * len(block.header)]
    return "\n".join(lines + [_markdown_row(row.cells, row.tone) for row in block.rows])


def _markdown_row(cells: Sequence[str], tone: Tone) -> str:
    return "| " + " | ".join(_escaped(cell, tone) for cell in cells) + " |"


def _escaped(text: str, tone: Tone = "plain") -> str:
    text = _MARKUP.sub(r"\\\g<0>", one_line(text).strip())
    mark = {"strong": "**", "quiet": "*"}.get(tone, "") if text else ""
    return f"{mark}{text}{mark}"
