"""What a cell's settings say of its harness. What its runs did is in `conduct`."""

from evalmill.settings import names_hidden_tests
from evalmill.sweepfile.records import Cell

MARK, STEERED_MARK = "†", "‡"


def may_retry(cell: Cell) -> bool:
    return cell.harness is not None and cell.harness.max_attempts > 1


def only_asks_again(cell: Cell) -> bool:
    repair = cell.harness.repair if cell.harness else None
    return (repair.get("name") if isinstance(repair, dict) else repair) == "resample"


def checks_hidden_tests(cell: Cell) -> bool:
    """Whether its harness can reach the tests that score its answers."""
    return cell.harness is not None and names_hidden_tests(cell.harness)
