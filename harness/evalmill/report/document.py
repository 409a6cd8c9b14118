"""What a report says, apart from how the terminal, Markdown or the page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "strong", "quiet", "warning"]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Row:
    """A quiet row says more about the row above it."""

    cells: Sequence[str]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Table:
    """`turns`: it reads as well with its rows across, if it does not fit otherwise."""

    header: Sequence[str]
    rows: Sequence[Row]
    turns: bool = False


Block = Heading | Paragraph | Table
