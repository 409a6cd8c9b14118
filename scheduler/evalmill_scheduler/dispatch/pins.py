"""The rules and sandboxes that a sweep was graded with, and what follows when they change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from evalmill.grading.grader import RULES
from evalmill.sweepfile.records import SweepInfo, sandbox_key


def pins_of(info: SweepInfo, environments: Sequence[str]) -> dict[str, str]:
    """The sandbox that each environment has been graded with."""
    return {name: pin for name in environments if (pin := info.versions.get(sandbox_key(name)))}


@dataclass(frozen=True)
class Repinning:
    """`info` has the new pins. The grades of the `changed` environments no longer hold."""

    info: SweepInfo
    changed: Sequence[str]
    upgraded: bool
    sandboxes: str

    @property
    def pause_reason(self) -> str:
        return (
            f"sandbox_changed: Here {self.sandboxes}. `evalmill resume` goes on with the sandbox "
            "that the workers have by then. If that is a new one, the stored replies are graded "
            "again."
        )

    @property
    def note(self) -> str:
        change = "evalmill was upgraded" if self.upgraded else self.sandboxes
        return (
            f"From {date.today()} the stored replies are graded again, because {change}. "
            "Until a run has been, only `evalmill grade` on the file counts it."
        )


def repinning(
    info: SweepInfo, environments: Sequence[str], fingerprints: Mapping[str, str]
) -> Repinning | None:
    """None if the sweep is pinned to these already."""
    now = {sandbox_key(name): fingerprints[name] for name in environments} | {"rules": RULES}
    if now.items() <= info.versions.items():
        return None
    upgraded, pins = info.versions.get("rules") != RULES, pins_of(info, environments)
    changed = [name for name, pin in pins.items() if upgraded or pin != fingerprints[name]]
    told = (f"the sandbox was {pins[name]} and is now {fingerprints[name]}" for name in changed)
    return Repinning(replace(info, versions=info.versions | now), changed, upgraded, next(told, ""))
