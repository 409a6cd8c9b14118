"""What a model's independent first answers give: one sample, asking again, and the ceiling."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median_high

from evalmill.analysis.methods.checks import Checks, harness_of, own_checks, verdicts_under
from evalmill.analysis.methods.lines import cut_short
from evalmill.analysis.repairs import is_accepted
from evalmill.analysis.results import CellResults, answer
from evalmill.analysis.strategy import is_plain_resampling
from evalmill.analysis.warnings.asked import temperature_of
from evalmill.statistics import pass_at_k
from evalmill.statistics.equal_tokens import Mix, Outcome, Outcomes, mix_to_meet
from evalmill.statistics.resampling import Sample, resampling_outcomes
from evalmill.sweepfile.records import AttemptRecord, Cell
from evalmill.sweepfile.run_journal import by_candidate
from evalmill.verdict import Verdict

Pool = Mapping[str, Sequence[Sample]]


@dataclass(frozen=True)
class Tries:
    """Asking again with one try, with two, and so on. The last budget is for any number beyond.

    Most problems allow `most` tries. `cell` names the one that measured it, if one did.
    """

    budgets: Sequence[Outcomes]
    most: int
    cell: str | None = None


@dataclass(frozen=True)
class AskingAgain:
    checks: Checks
    estimated: Tries
    measured: Tries | None

    def covers(self, own: Outcomes) -> bool:
        return not own.keys().isdisjoint(self.estimated.budgets[0])

    def meeting(self, own: Outcomes) -> tuple[Mix, Tries]:
        """The pool's estimate is the more precise, as far as it goes."""
        mix = mix_to_meet(own, self.estimated.budgets)
        assert mix is not None
        ran_out = mix.short or mix.place + 1 > self.estimated.most
        if ran_out and self.measured and (further := mix_to_meet(own, self.measured.budgets)):
            return further, self.measured
        return mix, self.estimated


def pool_of(cells: Sequence[CellResults], checks: Checks) -> Pool:
    """Each problem's largest. Cells share their first answers, so two pools do not add up."""
    pool: dict[str, Sequence[Sample]] = {}
    for results in cells:
        if verdict_of := verdicts_under(checks, results.cell):
            for problem in results.runs:
                samples = list(_first_answers(results, problem, verdict_of))
                if len(samples) > len(pool.get(problem, ())):
                    pool[problem] = samples
    return pool


def _first_answers(
    results: CellResults, problem: str, verdict_of: Callable[[AttemptRecord], Verdict | None]
) -> Iterator[Sample]:
    for run in results.runs[problem]:
        for first, *_ in by_candidate(run):
            if (verdict := verdict_of(first)) is not None:
                yield Sample(verdict, first.grade.plus, first.reply.usage.tokens or 0)


def usual_size(pool: Pool) -> int:
    return median_high(map(len, pool.values()))


def best_of(pool: Pool, size: int) -> Outcomes:
    """pass@k, at the tokens of k samples."""
    outcomes = {}
    for problem, samples in pool.items():
        k, right = min(size, len(samples)), sum(each.solves for each in samples)
        tokens = k * fmean(each.tokens for each in samples)
        outcomes[problem] = Outcome(pass_at_k(len(samples), right, k), tokens)
    return outcomes


def asking_again(cells: Sequence[CellResults], checks: Checks) -> AskingAgain | None:
    """None if no cell tells what those checks make of a first answer."""
    if not (pool := pool_of(cells, checks)):
        return None
    outcomes = {problem: resampling_outcomes(samples) for problem, samples in pool.items()}
    budgets = [
        {problem: its[min(place, len(its) - 1)] for problem, its in outcomes.items()}
        for place in range(max(map(len, outcomes.values())))
    ]
    estimated = Tries(budgets, usual_size(pool))
    plain = [each for each in cells if _measures(each.cell, checks)]
    longest = max(plain, key=lambda each: each.max_attempts, default=None)
    goes_further = longest is not None and longest.max_attempts > estimated.most
    return AskingAgain(checks, estimated, _measured(longest) if longest and goes_further else None)


def _measures(cell: Cell, checks: Checks) -> bool:
    """After a greedy first answer, asking again needs a temperature of its own."""
    plain = is_plain_resampling(cell, at_any_temperature=temperature_of(cell) == 0)
    return plain and own_checks(harness_of(cell)) == checks and not cell.stops


def _measured(results: CellResults) -> Tries:
    """Later attempts were made only after a refusal, so they are used in their order."""
    most = results.max_attempts
    budgets = [cut_short(results, attempts) for attempts in range(1, most + 1)]
    beyond = {}
    for problem, runs in results.runs.items():
        answers = [answer(run, "harness") for run in runs]
        unseen = fmean(not is_accepted(each) and not each.grade.plus for each in answers)
        beyond[problem] = budgets[-1][problem]._replace(unseen=unseen)
    return Tries([*budgets, beyond], most, results.cell.label)
