"""Several candidates in, one out. Each candidate is a walk of its own through the graph."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

from evalmill.concurrency import together
from evalmill.errors import ContextOverflow
from evalmill.hashing import derive_seed
from evalmill.loop.budget import Budget
from evalmill.loop.callbacks import call
from evalmill.loop.context import Context, Selector
from evalmill.loop.decide import rank
from evalmill.loop.graph import walk
from evalmill.loop.keys import SELECT, candidate_prefix
from evalmill.loop.result import Attempt, Result, with_all_usage
from evalmill.loop.run_state import HarnessParts, RunState
from evalmill.loop.scope import InnerCalls

NO_ROOM_TO_SELECT = "selector_overflow"


async def walk_candidates(
    state: RunState, parts: HarnessParts, count: int, selector: Selector | None
) -> Result:
    """`state` comes with what was done for all of them, and ends with all their attempts."""
    parts = replace(parts, rules=replace(parts.rules, budget=_share(state, parts, count)))
    walks = [_candidate(state, number) for number in range(1, count + 1)]
    try:
        results = await together(walk(each, parts) for each in walks)
    finally:
        starts = [_join(state, each, number) for number, each in enumerate(walks, 1)]
    places = [start + result.chosen - 1 for start, result in zip(starts, results, strict=True)]
    judged = await _select(state, [state.attempts[place] for place in places], selector)
    scores = judged or [0.0] * count
    for place, score in zip(places, scores, strict=True):
        state.attempts[place] = replace(state.attempts[place], standing=score)
    best = scores.index(max(scores))
    attempts, path = with_all_usage(state.attempts, state.path), tuple(state.path)
    result = replace(results[best], attempts=attempts, path=path, chosen=places[best] + 1)
    return result if judged else replace(result, stop_reason=NO_ROOM_TO_SELECT)


async def scores_of(selector: Selector, replies: Sequence[str], context: Context) -> list[float]:
    value = await call(selector, tuple(replies), context)
    try:
        scores = [] if isinstance(value, str | dict) else [float(each) for each in value]
    except (TypeError, ValueError):
        scores = []
    if len(scores) != len(replies) or not all(map(math.isfinite, scores)):
        raise TypeError(
            f"A selector must return a finite number for each of the {len(replies)} candidates, "
            f"not {value!r:.80}."
        )
    return scores


def _share(state: RunState, parts: HarnessParts, count: int) -> Budget:
    """Equal shares of what is left, so that no candidate's end depends on another's pace."""
    budget, spent = parts.rules.budget, state.spent.usage
    shares = {
        name: max((limit - (used or 0)) / count, math.ulp(0))
        for name, limit, used in (
            ("tokens", budget.tokens, spent.tokens),
            ("dollars", budget.dollars, spent.cost),
        )
        if limit is not None
    }
    return replace(budget, **shares)  # type: ignore[arg-type]


def _candidate(run: RunState, number: int) -> RunState:
    if number == 1:
        return RunState(run.task, run.seed, run.scope, run.stage, run.on_step)
    seed = derive_seed(run.seed, "candidate", number)
    scope = run.scope.branch(candidate_prefix(number).removesuffix("/"))
    return RunState(run.task, seed, scope, run.stage, run.on_step)


def _join(run: RunState, own: RunState, number: int) -> int:
    """Append a candidate's attempts and steps to the run's. Gives the place of its first."""
    start = len(run.attempts)
    run.attempts += [replace(a, number=start + a.number, candidate=number) for a in own.attempts]
    # A generation that halted made no attempt, so its number would be the next candidate's.
    last = len(run.attempts)
    run.path += [replace(step, attempt=min(start + step.attempt, last)) for step in own.path]
    run.live = run.live or own.live
    return start


async def _select(
    state: RunState, answers: Sequence[Attempt], selector: Selector | None
) -> list[float] | None:
    started, calls = perf_counter(), InnerCalls()
    scores = None
    if selector is None:
        ranks = sorted({rank(each.verdict) for each in answers})
        scores = [float(ranks.index(rank(each.verdict))) for each in answers]
    else:
        context, replies = Context(state.task, seed=state.seed), [each.output for each in answers]
        work = partial(scores_of, selector, replies, context)
        # Hard problems have the long answers, so a failed run here would drop just those.
        with suppress(ContextOverflow):
            scores, _ = await state.scope.within(SELECT, context, calls, work, salt=SELECT)
    state.visit_calls("Select", calls, perf_counter() - started)
    return scores
