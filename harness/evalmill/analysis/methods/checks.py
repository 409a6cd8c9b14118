"""Which checks keep the answers of a method's control."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from evalmill.analysis.results import CellResults
from evalmill.settings import HarnessSettings, mentions
from evalmill.sweepfile.records import AttemptRecord, Cell, lacks_some_base_tests
from evalmill.verdict import Verdict

_BASE, _HIDDEN = "base-tests", "hidden-tests"
_CALL_A_MODEL = {"judge", "own-tests"}
_ACCEPTED, _REFUSED = Verdict(True), Verdict(False, "wrong_answer", "", 0.0)


@dataclass(frozen=True)
class Checks:
    """A list of validators: `key` has their options, and `name` is for a reader."""

    key: str
    name: str = field(compare=False)
    base: bool = field(default=False, compare=False)
    hidden: bool = field(default=False, compare=False)


def harness_of(cell: Cell) -> HarnessSettings:
    return cell.harness or HarnessSettings()


def own_checks(harness: HarnessSettings) -> Checks:
    parts = list(harness.validators)
    names = [str(part.get("name") if isinstance(part, dict) else part) for part in parts]
    return Checks(
        json.dumps(parts, sort_keys=True),
        " + ".join(names) or "no check",
        mentions([*parts], {_BASE}),
        mentions([*parts], {_HIDDEN}),
    )


BASE_TESTS, HIDDEN_TESTS, NO_CHECK = (
    own_checks(HarnessSettings(validators=parts)) for parts in ((_BASE,), (_HIDDEN,), ())
)


def control_checks(results: CellResults) -> Checks:
    """The method's own validators, if they call no model and see just the tests that it sees.

    A check that calls a model is a way of spending tokens, and so a part of the method.
    """
    harness = harness_of(results.cell)
    own, parts = own_checks(harness), list(harness.validators)
    calls = (call for run in results.all_runs() for call in run.calls)
    paid = mentions([*parts], _CALL_A_MODEL) or any(call.node == "Validate" for call in calls)
    if results.conduct.used("hidden"):
        return own if own.hidden and not paid else HIDDEN_TESTS
    if paid or own.hidden or (results.conduct.used("base") and not own.base):
        return BASE_TESTS if "base" in results.cell.tiers else NO_CHECK
    return own


def verdicts_under(checks: Checks, cell: Cell) -> Callable[[AttemptRecord], Verdict | None] | None:
    """What those checks say of the cell's attempts, if its records tell."""
    if checks == NO_CHECK:
        return lambda _: _ACCEPTED
    if checks == own_checks(harness_of(cell)):
        return lambda attempt: attempt.verdict
    if checks == HIDDEN_TESTS:
        return lambda attempt: _ACCEPTED if attempt.grade.plus else _REFUSED
    # Where a problem has no base tests, its base grade is that of the hidden ones.
    if checks == BASE_TESTS and not lacks_some_base_tests(cell):
        return lambda attempt: _ACCEPTED if attempt.grade.base else _REFUSED
    return None
