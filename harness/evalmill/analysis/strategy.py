"""What a cell's harness does after a failed attempt, as far as a report's words depend on it."""

from collections.abc import Collection

from pydantic import JsonValue

from evalmill.sweepfile.records import Cell

MARK, STEERED_MARK = "†", "‡"


def only_asks_again(cell: Cell) -> bool:
    repair = cell.harness.repair if cell.harness else None
    return (repair.get("name") if isinstance(repair, dict) else repair) == "resample"


def harness_title(cell: Cell) -> str:
    """A score that the hidden tests steered never appears without its mark."""
    title = "resampled" if only_asks_again(cell) else "with repair"
    return f"{title} {STEERED_MARK}" if checks_hidden_tests(cell) else title


def marked_title(cell: Cell) -> str:
    return harness_title(cell) + ("" if checks_hidden_tests(cell) else f" {MARK}")


def checks_base_tests(cell: Cell) -> bool:
    return cell.harness is not None and _names(list(cell.harness.validators), {"base-tests"})


def checks_hidden_tests(cell: Cell) -> bool:
    """Whether the tests that score its answers also decide which are retried."""
    harness = cell.harness
    return harness is not None and _names([*harness.validators, harness.repair], {"hidden-tests"})


def mark(cell: Cell) -> str:
    """The sign beside a score that took more than one attempt."""
    return STEERED_MARK if checks_hidden_tests(cell) else MARK


def makes_other_calls(cell: Cell) -> bool:
    """Whether an attempt can be several calls, or another model's."""
    return cell.harness is not None and _names(cell.harness.repair, {"best-of", "escalate"})


def _names(part: JsonValue, names: Collection[str]) -> bool:
    if isinstance(part, dict):
        return any(_names(each, names) for each in part.values())
    if isinstance(part, list):
        return any(_names(each, names) for each in part)
    return part in names
