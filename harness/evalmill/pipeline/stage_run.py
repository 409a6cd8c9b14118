"""Running stages, alone or at once, and refusing to go on without a good answer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from evalmill.concurrency import together
from evalmill.harness import Harness
from evalmill.hashing import content_hash, derive_seed
from evalmill.loop.budget import BudgetReached
from evalmill.loop.callbacks import call
from evalmill.loop.context import Context
from evalmill.loop.result import Result, Step
from evalmill.loop.review import ReviewNeeded
from evalmill.loop.scope import Scope
from evalmill.pipeline.outcome import StageFailed
from evalmill.pipeline.stages import ITEM, Stage, is_empty

T = TypeVar("T")
OnStep = Callable[[Step], None] | None

_UNFINISHED = {
    "length": "its answer was cut off at the length limit.",
    "content_filter": "its answer was cut off by a content filter.",
    "rejected": "a person rejected its answer.",
}


async def run_stage(
    stage: Stage, state: object, scope: Scope, on_step: OnStep
) -> tuple[Any, tuple[Result, ...]]:
    """The value to write, and the runs that made it."""
    if stage.each is None:
        value, run = await _once(stage, stage.name, {}, state, scope, on_step)
        return value, (run,)
    items = getattr(state, stage.each)
    # A set has no order that holds from one process to the next.
    if is_empty(items) or not isinstance(items, list | tuple):
        found = "empty" if is_empty(items) else f"a {type(items).__name__}, not a list"
        raise StageFailed(
            stage.name, f"it runs for each of `{stage.each}`, which is {found}.", state
        )
    jobs = [
        partial(_once, stage, f"{stage.name}[{index}]", {ITEM: item}, state, scope, on_step)
        for index, item in enumerate(items)
    ]
    done = await all_at_once(jobs, stage.limit)
    return [value for value, _ in done], tuple(run for _, run in done)


async def _once(
    stage: Stage, label: str, item: Mapping[str, Any], state: object, scope: Scope, on_step: OnStep
) -> tuple[Any, Result]:
    run: Result | None = None
    try:
        values = {
            name: item[name] if name in item else getattr(state, name) for name in stage.reads
        }
        prompt = stage.prompt_from(values)
        if not isinstance(prompt, str) or is_empty(prompt):
            raise ValueError(f"its prompt is {prompt!r:.80}")
        checked = isinstance(stage.agent, Harness)
        harness = stage.agent if isinstance(stage.agent, Harness) else Harness(stage.agent, _any, 1)
        # The prompt is in the key, so a stage whose input has changed is run again.
        key = f"{label}/{content_hash(prompt, checked)[:16]}"
        context = Context(prompt, seed=derive_seed(scope.context.seed, label))
        run = await harness._run_in(scope.branch(key, context), label, on_step)
        cause = _flaw(stage, run)
        value = run.output
        if cause is None and stage.parse is not None:
            value = await call(stage.parse, run.output, None)
            cause = "its answer is empty once parsed." if is_empty(value) else None
    except (BudgetReached, ReviewNeeded):
        raise
    except Exception as error:
        attempts = run.attempts if run else getattr(error, "evalmill_attempts", ())
        raise StageFailed(label, f"{type(error).__name__}: {error}", state, attempts) from error
    if cause is not None:
        raise StageFailed(label, cause, state, run.attempts)
    return value, run


def _flaw(stage: Stage, run: Result) -> str | None:
    chosen = run.attempts[run.chosen - 1]
    if run.stop_reason == "rejected":
        return f"{_UNFINISHED['rejected']} {run.decisions[-1].text}".strip()
    if is_empty(run.output):
        return "its answer is empty."
    if run.degraded and not stage.allow_degraded:
        return (
            f"no attempt passed (stopped by: {run.stop_reason}). "
            f"The best was {chosen.verdict.kind}: {chosen.verdict.reason or 'no reason given.'}"
        )
    if isinstance(stage.agent, Harness):
        return None
    if chosen.reply.finish_reason == "degraded" and not stage.allow_degraded:
        return "its agent's answer is degraded."
    return _UNFINISHED.get(chosen.reply.finish_reason or "")


async def _any(output: str) -> bool:
    return True


async def all_at_once(jobs: Sequence[Callable[[], Awaitable[T]]], limit: int) -> list[T]:
    """After a failure no job starts, and those in flight finish, so what they paid for is kept.

    A pause holds up only its own job, so that a person gets all the reviews in one sitting.
    """
    results: dict[int, T] = {}
    errors: dict[int, Exception] = {}
    queue = iter(enumerate(jobs))
    failed = False

    async def lane() -> None:
        nonlocal failed
        for index, job in queue:
            if failed:
                return
            try:
                results[index] = await job()
            except Exception as error:
                errors[index] = error
                failed = failed or not isinstance(error, BudgetReached | ReviewNeeded)

    await together(lane() for _ in range(min(limit, len(jobs))))
    if errors:
        raise min((errors[index] for index in sorted(errors)), key=_mildness)
    return [results[index] for index in range(len(jobs))]


def _mildness(error: Exception) -> tuple[bool, bool]:
    return isinstance(error, ReviewNeeded), isinstance(error, BudgetReached)
