"""What a cell's harness does after a failed attempt, as far as a report's words depend on it."""

from evalmill.settings import mentions, names_hidden_tests
from evalmill.sweepfile.records import Cell

MARK, STEERED_MARK = "†", "‡"


def may_retry(cell: Cell) -> bool:
    """If not, the cell is a plain evaluation, and nothing said of it speaks of repair."""
    return cell.harness is not None and cell.harness.max_attempts > 1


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
    return cell.harness is not None and mentions(list(cell.harness.validators), {"base-tests"})


def checks_hidden_tests(cell: Cell) -> bool:
    """Whether the tests that score its answers also decide which are retried."""
    return cell.harness is not None and names_hidden_tests(cell.harness)


def mark(cell: Cell) -> str:
    """The sign beside a score that took more than one attempt."""
    return STEERED_MARK if checks_hidden_tests(cell) else MARK


def makes_other_calls(cell: Cell) -> bool:
    """Whether an attempt can be several calls, or another model's."""
    return cell.harness is not None and mentions(cell.harness.repair, {"best-of", "escalate"})
