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
from evalmill.report.document import Block, Heading, Paragraph, Row, Table, Tone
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
_UNBROKEN = re.compile(r"\[[-+\d., ]+\]|\S+")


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
            for number, piece in enumerate(_pieces(block)):
                if number:
                    stdout.print()
                stdout.print(_rich_table(piece), crop=False)
        previous = block


def _stands_apart(paragraph: Paragraph, previous: Block) -> bool:
    if isinstance(previous, Paragraph):
        return "strong" in (paragraph.tone, previous.tone)
    return isinstance(previous, Table)


def _has_width() -> bool:
    return stdout.is_terminal or "COLUMNS" in os.environ


def _pieces(table: Table) -> list[Table]:
    """Rather than break its figures, it is turned or cut up: whichever makes fewer tables."""
    if not (table.turns and _has_width()) or len(upright := _cut_up(table)) == 1:
        return [table]
    header, *lines = zip(table.header, *(row.cells for row in table.rows), strict=True)
    turned = Table(["", *header[1:]], [Row(line) for line in lines])
    return min(_cut_up(turned), upright, key=len)


def _cut_up(table: Table) -> list[Table]:
    """Each has the first column, and as many of the others as fit."""
    first, *widths = _least_widths(table)
    # A last column with no title marks the rows, so it is in each, as their names are.
    marks = [len(widths)] if len(widths) > 1 and not table.header[-1] else []
    first += widths.pop() + 2 if marks else 0
    groups, room = list[list[int]](), 0
    for place, width in enumerate(widths, 1):
        if not groups or width + 2 > room:
            groups.append([0])
            room = stdout.width - first
        groups[-1].append(place)
        room -= width + 2
    return [
        Table(
            [table.header[place] for place in group],
            [Row([row.cells[place] for place in group], row.tone) for row in table.rows],
        )
        for group in (each + marks for each in groups)
    ]


def _least_widths(table: Table) -> list[int]:
    """With each interval on a line of its own, and all else wrapped between words."""
    lines = (map(one_line, line) for line in (table.header, *(row.cells for row in table.rows)))
    columns = list(zip(*lines, strict=True))
    whole = [max(map(cell_len, column)) for column in columns]
    least = [max(map(cell_len, _UNBROKEN.findall("\n".join(c))), default=0) for c in columns]
    # Rich narrows the widest columns first, so none gets below the figures without breaking them.
    level = max(least[1:], default=0)
    return [max(low, min(high, level)) for low, high in zip(least, whole, strict=True)]


def _rich_table(table: Table) -> RichTable:
    shown = RichTable(box=None, pad_edge=False, header_style="bold")
    header = [*map(one_line, table.header)]
    for title in header:
        shown.add_column(Text(title), overflow="fold")
    lines = [[*map(one_line, row.cells)] for row in table.rows]
    columns = zip_longest(header, *lines, fillvalue="")
    width = sum(max(map(cell_len, column)) + 2 for column in columns) - 2
    if width > stdout.width and any(_INTERVAL.search(cell) for line in lines for cell in line):
        if _has_width():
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
