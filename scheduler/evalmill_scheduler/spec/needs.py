"""What building a cell's parts for an empty problem shows them to need."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydantic import JsonValue

from evalmill.assembly import Declared, check_agent, declared
from evalmill.errors import InputError
from evalmill.plugins import registry
from evalmill.settings import HarnessSettings, ModelSettings, mentions


@dataclass(frozen=True)
class Needs:
    """Models by label, the names of calls that are made once a problem, and plugins by key."""

    labels: frozenset[str] = frozenset()
    once: frozenset[str] = frozenset()
    plugins: frozenset[str] = frozenset()
    asked: frozenset[tuple[str, str, str]] = frozenset()

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(**{name: own | getattr(other, name) for name, own in vars(self).items()})


def check_names(needs: Iterable[Needs]) -> None:
    """Calls that are made once a problem are shared by name."""
    names = Counter(name for name, _, _ in {call for each in needs for call in each.asked})
    if clashing := sorted(name for name, calls in names.items() if calls > 1):
        raise InputError(
            f"ask_once is given several prompts or models under the name {clashing[0]!r}. The "
            "plugin must put each option that changes them into that name."
        )


def needs_of_harness(harness: HarnessSettings) -> Needs:
    return _built([*harness.validators, harness.repair, harness.select], lambda: declared(harness))


def needs_of_model(model: ModelSettings) -> Needs:
    agent = model.agent
    return Needs() if agent is None else _built(agent, lambda: check_agent(agent))


def _built(parts: JsonValue, build: Callable[[], Declared]) -> Needs:
    with registry.parts_built() as built:
        found = build()
    installed = registry.plugins()
    if plugins := built & installed.keys():
        # A plugin may build the part that one of its options names only when it runs.
        plugins |= {key for key in installed if mentions(parts, [key.partition(".")[2]])}
    return Needs(
        frozenset(found.labels), frozenset(found.once), frozenset(plugins), frozenset(found.asked)
    )
