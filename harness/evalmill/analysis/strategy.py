"""What a cell's settings say of its harness. What its runs did is in `conduct`."""

from evalmill.settings import RunBudget, names_hidden_tests
from evalmill.sweepfile.records import Cell

MARK, STEERED_MARK = "†", "‡"


def may_retry(cell: Cell) -> bool:
    return cell.harness is not None and cell.harness.max_attempts > 1


def only_asks_again(cell: Cell) -> bool:
    repair = cell.harness.repair if cell.harness else None
    return (repair.get("name") if isinstance(repair, dict) else repair) == "resample"


def is_plain_resampling(cell: Cell, *, at_any_temperature: bool = False) -> bool:
    """Whether it does just what the control is an estimate of."""
    if (harness := cell.harness) is None or not only_asks_again(cell):
        return False
    given = harness.repair.get("temperature") if isinstance(harness.repair, dict) else None
    alike = given is None or (cell.model is not None and given == cell.model.temperature)
    limited = harness.stop_on_repeat or harness.budget != RunBudget()
    return (alike or at_any_temperature) and not limited and harness.candidates == 1


def checks_hidden_tests(cell: Cell) -> bool:
    """Whether its harness can reach the tests that score its answers."""
    return cell.harness is not None and names_hidden_tests(cell.harness)
