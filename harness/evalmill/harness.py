"""An agent, a validator and a budget, run through the graph."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from os import PathLike
from typing import get_args

from evalmill.concurrency import cancelled_once, run_blocking
from evalmill.errors import InputError
from evalmill.loop.budget import Budget, checked_budget
from evalmill.loop.callbacks import check_made
from evalmill.loop.context import Agent, Context, Selector, Validator
from evalmill.loop.decide import ReviewWhen, StopRules
from evalmill.loop.graph import NEEDS_CHECKPOINT, walk
from evalmill.loop.inner_calls import in_scope
from evalmill.loop.journal import Journal
from evalmill.loop.once import Once, prepare
from evalmill.loop.result import Attempt, Result, Step
from evalmill.loop.run_state import HarnessParts, RunState
from evalmill.loop.scope import Scope
from evalmill.loop.selection import walk_candidates
from evalmill.loop.session import open_session
from evalmill.loop.strategy import RepairStrategy
from evalmill.loop.transient import Transient
from evalmill.repair import feedback
from evalmill.reply import Reply
from evalmill.validators.combinators import all_of


class Harness:
    """A loop that asks `agent` until `validator` passes its answer or the budget runs out.

    A list of validators means `all_of`. `review` says when the run waits for a person: instead of
    degrading, or always. Errors of the `transient` types are retried, with backoff. With several
    `candidates`, each goes through the loop, and `select` scores their answers; without it, the
    best verdict wins. A harness holds no state, so one can serve many runs at once, and it is
    itself an agent.
    """

    _cuts_off = True
    _once: Collection[Once] = ()

    def __init__(
        self,
        agent: Agent,
        validator: Validator | Sequence[Validator],
        max_attempts: int = 3,
        *,
        repair: RepairStrategy | None = None,
        budget: Budget | None = None,
        stop_on_repeat: bool = False,
        review: ReviewWhen = "never",
        transient: type[Exception] | Sequence[type[Exception]] = (),
        transient_retries: int = 3,
        candidates: int = 1,
        select: Selector | None = None,
    ) -> None:
        if isinstance(validator, list | tuple):
            validator = all_of(*validator)
        repair = feedback() if repair is None else repair
        if not callable(agent) or not callable(validator) or not callable(repair):
            raise InputError(
                "A harness's agent, validator and repair must be functions or callable objects, "
                "such as evalmill.validators.python_syntax() and evalmill.repair.resample()."
            )
        check_made(validator, repair)
        _check_count("max_attempts", max_attempts, least=1)
        _check_count("transient_retries", transient_retries, least=0)
        if review not in get_args(ReviewWhen):
            raise InputError(f'review must be "never", "degraded" or "always", not {review!r}.')
        _check_selection(candidates, select, review)
        errors = tuple(transient) if isinstance(transient, Sequence) else (transient,)
        if not all(isinstance(each, type) and issubclass(each, Exception) for each in errors):
            raise InputError("transient takes exception types, as in transient=ConnectionError.")
        budget = checked_budget(budget) or Budget()
        budget = replace(budget, attempts=min(max_attempts, budget.attempts or max_attempts))
        rules = StopRules(budget, stop_on_repeat, review)
        self._parts = HarnessParts(agent, validator, repair, rules, self._cuts_off)
        self._transient = Transient(errors, transient_retries)
        self._waits = review != "never"
        self._candidates, self._select = candidates, select

    async def run(
        self,
        task: str,
        *,
        seed: int = 0,
        checkpoint: str | PathLike[str] | None = None,
        journal: Journal | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> Result:
        """Run to the end, resuming from `checkpoint` (a file) or `journal` if it has anything.

        `on_step` hears of each node that really runs. An agent's or a validator's exception is
        raised as it is, with the attempts so far in its `attempts`.
        """
        if not isinstance(task, str):
            raise InputError(f"A task is a str, not {type(task).__name__}.")
        if checkpoint is not None and journal is not None:
            raise InputError("Give a run a checkpoint or a journal, not both.")
        async with open_session((task, seed), checkpoint=checkpoint, journal=journal) as session:
            return await self._run_in(Scope(session, Context(task, seed=seed)), on_step=on_step)

    def run_sync(
        self,
        task: str,
        *,
        seed: int = 0,
        checkpoint: str | PathLike[str] | None = None,
        journal: Journal | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> Result:
        return run_blocking(
            self.run(task, seed=seed, checkpoint=checkpoint, journal=journal, on_step=on_step)
        )

    async def __call__(self, prompt: str, context: Context | None = None) -> Reply:
        """Be an agent. The finish reason is "degraded" or "rejected" if the run ended so."""

        async def nested(scope: Scope) -> Result:
            name, inner = scope.next_call("harness", prompt)
            return await self._run_in(scope.branch(name, replace(inner, task=prompt, attempt=1)))

        result = await in_scope(context or Context(prompt), nested)
        return Reply(result.output, finish_reason=finish_reason(result), **vars(result.usage))

    async def _run_in(
        self, scope: Scope, stage: str = "", on_step: Callable[[Step], None] | None = None
    ) -> Result:
        """Run the task of `scope`, which may be a pipeline's or another run's."""
        if self._waits and scope.session.checkpoint is None:
            raise InputError(NEEDS_CHECKPOINT)
        if self._transient.errors:
            scope = replace(scope, transient=self._transient)
        state = RunState(scope.context.task, scope.context.seed, scope, stage, on_step)
        try:
            return await cancelled_once(self._walk(state))
        except Exception as error:
            _attach(error, tuple(state.attempts))
            raise

    async def _walk(self, state: RunState) -> Result:
        await prepare(state, self._once)
        if self._candidates == 1:
            return await walk(state, self._parts)
        return await walk_candidates(state, self._parts, self._candidates, self._select)


def finish_reason(result: Result) -> str:
    if result.stop_reason == "rejected":
        return "rejected"
    return "degraded" if result.degraded else "stop"


def _check_count(name: str, value: object, *, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def _check_selection(candidates: int, select: object, review: str) -> None:
    _check_count("candidates", candidates, least=1)
    if select is not None and not callable(select):
        raise InputError(
            f"select takes a function that scores the candidates' replies, not {select!r:.80}."
        )
    if select is not None and candidates == 1:
        raise InputError("select needs candidates to choose among: pass candidates=5, say.")
    if candidates > 1 and review != "never":
        raise InputError(
            "A harness with several candidates cannot wait for review. Make it the agent of one "
            "that does."
        )


def _attach(error: Exception, attempts: tuple[Attempt, ...]) -> None:
    """An error that has an `attempts` of its own keeps it; `evalmill_attempts` is always ours."""
    with contextlib.suppress(AttributeError):
        fields = vars(error)
        if not hasattr(error, "attempts") or error.attempts is fields.get("evalmill_attempts", ...):
            fields["attempts"] = attempts
        fields["evalmill_attempts"] = attempts
