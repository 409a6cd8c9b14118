"""Going on from a finished run, after the checks that it was judged by have changed."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pydantic_graph import End, GraphRunContext

from evalmill.loop.graph import Decide, Node
from evalmill.loop.result import Attempt, Result, Step
from evalmill.loop.run_state import HarnessParts, RunState


async def regrade(
    state: RunState,
    parts: HarnessParts,
    attempts: Sequence[Attempt],
    path: Sequence[Step],
    stop_reason: str,
    unchanged: Collection[int],
) -> Result:
    """Validate each attempt again, unless it is `unchanged`. Only a flip leaves the old path."""
    steps, end = list(path), 0
    places = {(step.node, step.attempt): place for place, step in enumerate(path)}
    for attempt in attempts:
        end = places["Validate", attempt.number]
        if attempt.number not in unchanged:
            name, context = state.name("validate"), state.context()
            entry = await state.scope.validate(name, parts.validator, attempt.reply, context)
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
