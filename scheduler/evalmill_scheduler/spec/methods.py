"""A [harness] table's points, and the method that each of them stands for."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from evalmill.errors import InputError
from evalmill.settings import HarnessSettings
from evalmill_scheduler.spec import schema
from evalmill_scheduler.spec.axis_words import spelled
from evalmill_scheduler.spec.locations import Location, place
from evalmill_scheduler.spec.parts import named, validator_names
from evalmill_scheduler.spec.points import Point, parse_points

_BASELINE = "baseline"
_NO_SELECTOR = "best-verdict"
_OF_REPAIR = {"repair", "repair_prompt", "stop_on_repeat"}


@dataclass(frozen=True)
class HarnessPoint:
    """`name` is its table's label, or what it does. `method` adds the `words` that are no budget.

    It is `reduced` if its budget leaves no room for what its table is about: one candidate under a
    selector is a plain run, which another table may have too.
    """

    settings: HarnessSettings
    name: str
    words: list[str]
    method: str
    reduced: bool = False


@dataclass(frozen=True)
class GridHarness:
    place: str
    points: tuple[HarnessPoint, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(point.name for point in self.points if not point.reduced))


NO_HARNESS = GridHarness("[harness]", (HarnessPoint(HarnessSettings(), _BASELINE, [], _BASELINE),))


def harness_table(marked: dict[str, Any], at: Location) -> GridHarness:
    only_selects = marked.keys() & {"candidates", "select"} and not marked.keys() & _OF_REPAIR
    marked = {**marked}
    marked.setdefault("max_attempts", 1 if only_selects else schema.ATTEMPTS_WITH_A_HARNESS)
    table, points = parse_points(schema.HarnessTable, HarnessSettings, marked, at)
    selects = any(point.settings.candidates > 1 for point in points)
    if table.select is not None and not selects:
        raise InputError(
            f"{place(at)} has select, and one candidate to select from. Give it several, as in "
            "candidates = 8."
        )
    repairs = any(point.settings.max_attempts > 1 for point in points)
    about = {"select"} if selects else set()
    about |= {"repair"} if repairs or not selects else set()
    varying = {word.key for point in points for word in point.words}
    distinct: dict[str, HarnessPoint] = {}
    for point in points:
        meaning = point.settings.model_dump_json(exclude=_unused(point.settings))
        distinct.setdefault(meaning, _named(point, table.label, about, varying))
    return GridHarness(place(at), tuple(distinct.values()))


def _unused(settings: HarnessSettings) -> set[str]:
    unused = {"select"} if settings.candidates == 1 else set()
    return unused | _OF_REPAIR if settings.max_attempts == 1 else unused


def _named(
    point: Point[HarnessSettings], label: str | None, about: set[str], varying: set[str]
) -> HarnessPoint:
    settings = point.settings
    # The point stands for all values of these, so it is named after none.
    merged = _unused(settings) & varying
    words = [word for word in point.words if word.key not in merged]
    if label is None:
        label = _name(settings, about - merged, any(w.path == ("validators",) for w in words))
        said = (("repair",), ("select",))
        words = [word for word in words if word.path not in said or word.value.startswith("#")]
    texts = spelled(words)
    pairs = zip(words, texts, strict=True)
    method = " ".join([label, *(text for w, text in pairs if w.key not in schema.BUDGET_AXES)])
    alone = "select" in about and settings.candidates == 1
    if alone:
        settings = settings.model_copy(update={"select": None})
    return HarnessPoint(settings, label, texts, method, reduced=alone or bool(merged))


def _name(settings: HarnessSettings, about: Collection[str], has_checks_in_words: bool) -> str:
    names = [named(settings.repair)[0]] if "repair" in about else []
    if "select" in about:
        names.append(named(settings.select or _NO_SELECTOR)[0])
    checks = validator_names(settings.validators)
    if names and not has_checks_in_words and "own-tests" in checks:
        names[0] += " on own-tests"
    return " + ".join(names) or _BASELINE
