"""The calls that are made once for a problem, before its runs' first attempts."""

from collections.abc import Collection
from dataclasses import dataclass

from evalmill.concurrency import together
from evalmill.errors import EvalmillError
from evalmill.loop.context import Agent, Context
from evalmill.loop.run_state import RunState
from evalmill.loop.scope import whole_reply
from evalmill.reply import Reply


@dataclass
class Once:
    """One such call. Calling this gives its reply. `seed` is the same for every sample."""

    key: str
    name: str
    agent: Agent
    prompt: str
    seed: int
    reply: Reply | None = None

    def __call__(self) -> Reply:
        if self.reply is None:
            raise EvalmillError(
                f"{self.name!r} has not been asked. Call ask_once while the plugin is built, and "
                "what it returns only when the plugin runs."
            )
        return self.reply


async def prepare(state: RunState, calls: Collection[Once]) -> None:
    """Every run counts them in full, as it would have to if it were the only one."""
    if not calls:
        return
    entries = await together(
        state.scope.generate(
            each.key, each.agent, each.prompt, Context(state.task, seed=each.seed), about=each.name
        )
        for each in calls
    )
    for each, entry in zip(calls, entries, strict=True):
        each.reply = whole_reply(entry)
    state.visit_entries("Prepare", entries)
