"""What building a cell's parts for an empty problem shows them to need."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import JsonValue

from evalmill.assembly import Declared, check_agent, declared
from evalmill.plugins import registry
from evalmill.settings import HarnessSettings, ModelSettings, mentions


@dataclass(frozen=True)
class Needs:
    """Models by label, the names of calls that are made once a problem, and plugins by key."""

    labels: frozenset[str] = frozenset()
    once: frozenset[str] = frozenset()
    plugins: frozenset[str] = frozenset()

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            self.labels | other.labels, self.once | other.once, self.plugins | other.plugins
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
    return Needs(frozenset(found.labels), frozenset(found.once), frozenset(plugins))
