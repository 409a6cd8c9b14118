"""A run's attempts, calls and steps, each where a trace has it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from evalmill.loop.keys import place_of
from evalmill.loop.result import Step
from evalmill.sweepfile.records import AttemptRecord, CallRecord, RunRecord
from evalmill.sweepfile.run_journal import by_candidate

_ASKERS = {
    "Prepare": "asked once for the problem",
    "Repair": "asked by the repair strategy",
    "Generate": "asked by the agent",
    "Validate": "asked by a validator",
    "Select": "asked by the selector",
}


@dataclass(frozen=True)
class TitledCall:
    title: str
    call: CallRecord


@dataclass(frozen=True)
class Phase:
    """What was done for all the candidates, before or after them."""

    steps: list[Step] = field(default_factory=list)
    calls: list[TitledCall] = field(default_factory=list)


@dataclass(frozen=True)
class PlacedAttempt:
    """An attempt between its calls. `previous` is of the same candidate."""

    attempt: AttemptRecord
    previous: AttemptRecord | None
    steps: list[Step]
    before: list[TitledCall]
    after: list[TitledCall]


@dataclass(frozen=True)
class Outline:
    opening: Phase
    candidates: list[list[PlacedAttempt]]
    closing: Phase


def outline_of(run: RunRecord) -> Outline:
    phases = {"Prepare": Phase(), "Select": Phase()}
    steps, calls = defaultdict[int, list[Step]](list), defaultdict[int, list[CallRecord]](list)
    for step in run.path:
        (phases[step.node].steps if step.node in phases else steps[step.attempt]).append(step)
    for call in run.calls:
        if call.node in phases:
            phases[call.node].calls.append(_titled(call))
        else:
            calls[call.attempt].append(call)
    candidates = [
        [
            PlacedAttempt(
                each, previous, steps[each.number], *_around(each, place, calls[each.number])
            )
            for place, (previous, each) in enumerate(zip((None, *chain), chain, strict=False), 1)
        ]
        for chain in by_candidate(run)
    ]
    return Outline(phases["Prepare"], candidates, phases["Select"])


def is_discarded(call: CallRecord) -> bool:
    """Whether it is an answer that lost to the attempt's own, as under best-of."""
    place = place_of(call.key)
    return place is not None and place.node == "Generate" and not place.inner


def _around(
    attempt: AttemptRecord, number: int, calls: Sequence[CallRecord]
) -> tuple[list[TitledCall], list[TitledCall]]:
    """The calls before and after an attempt, which has that `number` within its candidate."""
    # A discarded reply was checked under the same suffix as it was generated.
    losers = {
        f"{call.key.replace('generate', 'validate')}/": [_titled(call, "a discarded reply")]
        for call in calls
        if is_discarded(call)
    }
    before, checks, in_vain = [], [], []
    for call in (each for each in calls if not is_discarded(each)):
        place = place_of(call.key)
        if place is not None and place.attempt > number:
            in_vain.append(_titled(call, f"{_ASKERS[call.node]}, for a repair that was not made"))
        elif call.node != "Validate":
            before.append(_titled(call))
        elif loser := next((key for key in losers if call.key.startswith(key)), None):
            losers[loser].append(_titled(call, f"{_ASKERS[call.node]}, of the discarded reply"))
        else:
            checks.append(_titled(call))
    # A node's calls are stored by key. The one whose reply an agent passed on came last.
    before.sort(
        key=lambda each: each.call.node == "Generate" and each.call.reply.text == attempt.reply.text
    )
    return before, [*checks, *(each for some in losers.values() for each in some), *in_vain]


def _titled(call: CallRecord, role: str = "") -> TitledCall:
    role = role or _ASKERS[call.node]
    return TitledCall(f"{call.name}, {role}" if call.name else role, call)
