"""The checked points of one table."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from evalmill_scheduler.spec.axes import points_of
from evalmill_scheduler.spec.axis_words import Word, words_of
from evalmill_scheduler.spec.locations import Location
from evalmill_scheduler.spec.validation import Table, validate

Kept = TypeVar("Kept", bound=BaseModel)


@dataclass(frozen=True)
class Point(Generic[Kept]):
    settings: Kept
    words: list[Word]


def parse_points(
    shape: type[Table], kept: type[Kept], marked: dict[str, Any], at: Location
) -> tuple[Table, tuple[Point[Kept], ...]]:
    """The whole table at its first point, and what is `kept` of it at each."""
    tables = [(validate(shape, table, at), choices) for table, choices in points_of(marked)]
    points = (Point(_narrow(table, kept), words_of(choices)) for table, choices in tables)
    return tables[0][0], tuple(points)


def _narrow(table: BaseModel, kept: type[Kept]) -> Kept:
    """It still knows which keys the user set."""
    given = table.model_fields_set & kept.model_fields.keys()
    return kept(**{key: getattr(table, key) for key in given})
