"""Going on from a finished run, after the checks that it was judged by have changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pydantic_graph import End, GraphRunContext

from evalmill.errors import EvalmillError
from evalmill.loop.graph import Decide, Node
from evalmill.loop.journal import Entry, MemoryJournal
from evalmill.loop.result import Attempt, Result, Step
from evalmill.loop.run_state import HarnessParts, RunState
from evalmill.loop.scope import Scope
from evalmill.loop.session import Session
from evalmill.reply import Reply


class _Unasking(Session):
    """A session that refuses every model call, and notes that one was wanted."""

    wanted = False

    def admit(self, key: str) -> None:
        self.wanted = True
        raise EvalmillError("The model has judged this already.")


async def _validate(state: RunState, parts: HarnessParts, reply: Reply, asks: bool) -> Entry | None:
    """None if the checks get as far as a model, and it is not to be asked."""
    unasking = _Unasking(MemoryJournal(), state.scope.session.resources)
    scope = state.scope if asks else Scope(unasking, state.scope.context)
    name, context = state.name("validate"), state.context()
    try:
        entry = await scope.validate(name, parts.validator, reply, context)
    except Exception:
        if not unasking.wanted:
            raise
    return None if unasking.wanted else entry


async def regrade(
    state: RunState,
    parts: HarnessParts,
    attempts: Sequence[Attempt],
    path: Sequence[Step],
    stop_reason: str,
    judged: Collection[int],
) -> Result:
    """Validate again, asking no model about the `judged` attempts. Only a flip leaves the path."""
    steps, end = list(path), 0
    places = {(step.node, step.attempt): place for place, step in enumerate(path)}
    for attempt in attempts:
        end = places["Validate", attempt.number]
        if entry := await _validate(state, parts, attempt.reply, attempt.number not in judged):
            assert entry.verdict is not None
            steps[end] = replace(steps[end], usage=entry.usage)
            usage = steps[places["Generate", attempt.number]].usage + entry.usage
            attempt = replace(attempt, verdict=entry.verdict, usage=usage)
        state.attempts.append(attempt)
        if attempt.verdict.passed:
            break
    # A run that gave up, and still has no answer that passes, gives up for the same reason.
    gives_up = stop_reason != "passed" and not state.attempts[-1].verdict.passed
    state.path = steps[:-2] if gives_up else steps[: end + 1]
    node: Node | End[Result] = Decide(stop_reason if gives_up else None)
    while not isinstance(node, End):
        node = await node.run(GraphRunContext(state=state, deps=parts))
    return node.data
