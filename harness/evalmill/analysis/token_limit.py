"""pass@1 of the first attempts, had `max_tokens` been lower."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from evalmill.analysis.results import CellResults, solves
from evalmill.analysis.warnings.asked import slack, token_limit_of
from evalmill.reply import Reply
from evalmill.statistics import Estimate, estimate_rate
from evalmill.sweepfile.records import TIERS, Tier

_LOWEST, _MOST_LIMITS = 16, 8


@dataclass(frozen=True)
class AtLimit:
    """`longer` first replies would be cut, and `ended` counts them all as wrong.

    `code_complete` lets one pass if its code seems to end before the cut. That is an estimate:
    its tokens are taken to be spread evenly over its characters.
    """

    max_tokens: int
    longer: int
    ended: Mapping[Tier, Estimate]
    code_complete: Mapping[Tier, Estimate]


@dataclass(frozen=True)
class _First:
    tokens: int
    to_end_of_code: float
    tiers: Sequence[Tier]


def by_token_limit(results: CellResults) -> list[AtLimit] | None:
    """None unless each first attempt is one reply, whose tokens are known and kept to the limit."""
    model, limit = results.cell.model, token_limit_of(results.cell)
    if model is None or model.agent is not None or limit is None:
        return None
    after_code = {(each.problem, each.sample): each.after_code for each in results.signs}
    problems = []
    for runs in results.runs.values():
        firsts = []
        for run in runs:
            first = run.attempts[0]
            if (tokens := first.reply.completion_tokens) is None or tokens > limit + slack(limit):
                return None
            spare = _answer_tokens(first.reply) * after_code[run.problem, run.sample]
            tokens, tiers = min(tokens, limit), [tier for tier in TIERS if solves(first, tier)]
            firsts.append(_First(tokens, tokens - spare, tiers))
        problems.append(firsts)
    lengths = sorted(first.tokens for firsts in problems for first in firsts)
    if not lengths[-1]:
        return None
    limits = _limits(lengths, limit)
    anytime = bool(results.cell.stops)
    ended = _rates(problems, lambda first: first.tokens, limits, anytime)
    complete = _rates(problems, lambda first: first.to_end_of_code, limits, anytime)
    longer = [len(lengths) - bisect_right(lengths, each) for each in limits]
    return list(map(AtLimit, limits, longer, ended, complete))


def _answer_tokens(reply: Reply) -> int:
    thought = (reply.reasoning.tokens or 0) if reply.reasoning else 0
    return max((reply.completion_tokens or 0) - thought, 0)


def _rates(
    problems: Sequence[Sequence[_First]],
    needs: Callable[[_First], float],
    limits: Sequence[int],
    anytime: bool,
) -> list[dict[Tier, Estimate]]:
    """For each limit. `needs` gives the tokens that a right answer takes to pass."""
    rates: list[dict[Tier, Estimate]] = [{} for _ in limits]
    for tier in TIERS:
        right = [
            (sorted(needs(each) for each in firsts if tier in each.tiers), len(firsts))
            for firsts in problems
        ]
        for rate, limit in zip(rates, limits, strict=True):
            shares = [bisect_right(some, limit) / runs for some, runs in right]
            rate[tier] = estimate_rate(shares, anytime=anytime)
    return rates


def _limits(lengths: Sequence[int], own: int) -> list[int]:
    """Round limits from the last that cuts every reply to the first that cuts none, and its own."""
    doubles = [_LOWEST << step for step in range(own.bit_length())]
    for ladder in (sorted([*doubles, *(each * 3 // 2 for each in doubles)]), doubles):
        first = max((each for each in ladder if each < lengths[0]), default=0)
        last = min(each for each in ladder if each >= lengths[-1])
        limits = [each for each in ladder if first <= each <= last and each < own]
        if len(limits) <= _MOST_LIMITS:
            break
    return [*limits[-_MOST_LIMITS:], own]
