"""What is sent to a tracker. It crosses to the tracker's own process as JSON."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel, TypeAdapter

PREFIX = "evalmill"


class Point(BaseModel):
    """A checkpoint on one benchmark. Each metric's name starts with `name`. `note` may be empty."""

    name: str
    step: int
    metrics: dict[str, float]
    note: str


class Curve(BaseModel):
    """One run of a tracker. `key` is the same in every command that has a point of it."""

    key: str
    name: str
    slug: str
    settings: dict[str, str]
    points: list[Point]
    stepless: bool


CURVES = TypeAdapter(list[Curve])


def in_one_run(curves: Sequence[Curve]) -> list[Point]:
    """For a run that the user names. Curves that could meet at a step get their own metrics."""
    places = Counter((point.name, point.step) for curve in curves for point in curve.points)
    points = []
    for curve in curves:
        apart = curve.stepless or any(places[each.name, each.step] > 1 for each in curve.points)
        before = f"{curve.slug}/" if apart else ""
        points += [each.model_copy(update={"name": before + each.name}) for each in curve.points]
    return points
