"""Validators made of other validators."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from evalmill.concurrency import together
from evalmill.errors import InputError
from evalmill.hashing import derive_seed
from evalmill.loop.callbacks import check_made
from evalmill.loop.context import Context, Validator
from evalmill.loop.decide import rank
from evalmill.loop.inner_calls import in_scope
from evalmill.loop.scope import Scope, verdict_of
from evalmill.verdict import Verdict


class Cost(IntEnum):
    """A validator's cost, by which `all_of` and `any_of` order them."""

    PARSE = 0
    FUNCTION = 1
    LINT = 2
    SANDBOX = 3
    TYPES = 4
    MODEL = 5


@dataclass(frozen=True)
class BuiltInValidator:
    """A built-in validator. It can also be awaited on its own, outside any run."""

    work: Callable[[str, Scope], Awaitable[Verdict]]
    cost: float

    async def __call__(self, output: str, context: Context | None = None) -> Verdict:
        return await in_scope(context or Context(""), lambda scope: self.work(output, scope))


def cost_of(validator: Validator) -> float:
    cost = getattr(validator, "cost", None)
    return cost if isinstance(cost, int | float) else Cost.FUNCTION


def all_of(*validators: Validator) -> Validator:
    """Cheap checks first, stopping at the first failure. Getting further scores higher."""
    ordered = _cheapest_first("all", validators)
    if len(ordered) == 1:
        return ordered[0]

    async def work(output: str, scope: Scope) -> Verdict:
        passed: list[Verdict] = []
        for index, validator in enumerate(ordered):
            verdict = await _member(scope, index, validator, output, scope.context)
            if not verdict.passed:
                return replace(verdict, score=(index + _fraction(verdict)) / len(ordered))
            passed.append(verdict)
        return Verdict(True, issues=[issue for each in passed for issue in each.issues])

    return BuiltInValidator(work, cost_of(ordered[-1]))


def any_of(*validators: Validator) -> Validator:
    """Cheap checks first, stopping at the first pass. Otherwise the nearest miss."""
    ordered = _cheapest_first("any", validators)

    async def work(output: str, scope: Scope) -> Verdict:
        verdicts: list[Verdict] = []
        for index, validator in enumerate(ordered):
            verdicts.append(await _member(scope, index, validator, output, scope.context))
            if verdicts[-1].passed:
                break
        return max(verdicts, key=rank)

    return BuiltInValidator(work, cost_of(ordered[-1]))


def vote(*validators: Validator, needed: int | None = None) -> Validator:
    """Ask all at once, each with its own seed. It takes `needed` passes, by default a majority."""
    cost = cost_of(_cheapest_first("vote", validators)[-1])
    count = len(validators)
    quorum = count // 2 + 1 if needed is None else needed
    if not 1 <= quorum <= count:
        raise InputError(f"A vote's `needed` must be from 1 to {count}, not {quorum}.")

    async def work(output: str, scope: Scope) -> Verdict:
        def own(index: int) -> Context:
            return replace(scope.context, seed=derive_seed(scope.context.seed, "vote", index))

        verdicts = await together(
            _member(scope, index, validator, output, own(index))
            for index, validator in enumerate(validators)
        )
        against = [verdict for verdict in verdicts if not verdict.passed]
        score = sum(1.0 if each.passed else _fraction(each) for each in verdicts) / count
        tally = f"{count - len(against)} of {count} passed it, and it needs {quorum}."
        issues = dict.fromkeys(issue for each in verdicts for issue in each.issues)
        if count - len(against) >= quorum:
            return Verdict(True, reason=tally, score=score, issues=issues)
        reasons = dict.fromkeys(each.reason for each in against if each.reason and not each.issues)
        return Verdict(False, against[0].kind, "\n".join([tally, *reasons]), score, issues)

    return BuiltInValidator(work, cost)


async def _member(
    scope: Scope, index: int, validator: Validator, output: str, context: Context
) -> Verdict:
    # Its own keys, so that two judges with one prompt are not given each other's replies.
    with scope.branch(scope.next_call(output, str(index))[0], context).entered():
        return await verdict_of(validator, output, context)


def _fraction(verdict: Verdict) -> float:
    """The score, held within 0 to 1."""
    return min(max(verdict.score, 0.0), 1.0)


def _cheapest_first(name: str, validators: Sequence[Validator]) -> list[Validator]:
    if not validators or not all(callable(each) for each in validators):
        raise InputError(f"`{name}` takes one or more validators.")
    check_made(*validators)
    return sorted(validators, key=cost_of)
