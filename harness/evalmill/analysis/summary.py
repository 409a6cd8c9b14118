"""Every figure of a report, worked out once for all its formats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalmill.analysis import repairs
from evalmill.analysis.conduct import Conduct
from evalmill.analysis.control import Control, Unavailable, resampling_control
from evalmill.analysis.costs import (
    ReasoningCost,
    RunCost,
    billed_for,
    cost_of_a_run,
    reasoning_of_a_run,
)
from evalmill.analysis.doubts import Doubts, doubts_of, rules_of
from evalmill.analysis.leaderboard import CellScores, Leaderboard, leaderboard_of
from evalmill.analysis.methods import Curve, curves_of
from evalmill.analysis.results import CellResults, Coverage, Side, answer, outcome
from evalmill.analysis.scores import Figure, ceiling, gain, score
from evalmill.analysis.stops import on_prefix
from evalmill.analysis.token_limit import AtLimit, by_token_limit
from evalmill.analysis.warnings.rules import CellWarning, lost_repairs, warnings_of
from evalmill.analysis.warnings.tally import Tally
from evalmill.errors import InputError
from evalmill.reply import Usage
from evalmill.statistics import Estimate, Gain
from evalmill.statistics.estimates import DEFAULT_KS
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import TIERS, Cell, SweepInfo, Tier


@dataclass(frozen=True)
class Scores:
    """The figures of first attempts, or of the harness's answers. `replies` are all it took."""

    pass_at: Mapping[Tier, Mapping[int, Figure[Estimate]]]
    accepted_but_wrong: Mapping[Tier, repairs.AcceptedButWrong]
    outcomes: Mapping[str, int]
    spend: RunCost
    reasoning: ReasoningCost | None
    replies: int
    truncated: int | None


@dataclass(frozen=True)
class CellFigures:
    """`ceiling` is empty without selection."""

    baseline: Scores
    harness: Scores
    gain: Mapping[Tier, Figure[Gain]]
    control: Control | Unavailable
    by_attempt: Mapping[Tier, Sequence[Estimate]]
    repairs: Mapping[str, Mapping[str, int]]
    by_token_limit: Sequence[AtLimit] | None
    ceiling: Mapping[Tier, Figure[Estimate]]


@dataclass(frozen=True)
class CellSummary:
    """A cell's part of a report. `findings` is None until a run that counts has finished.

    `coverage` has all its runs, and `findings` lacks those of the problems that are set aside,
    or that a stopped cell finished `out_of_turn`.
    `lost_repairs` is a clause on the repairs that the context had no room for, or empty.
    """

    cell: Cell
    conduct: Conduct
    coverage: Coverage
    findings: CellFigures | None
    rules: str
    doubts: Doubts | None
    warnings: Sequence[CellWarning]
    lost_repairs: str
    out_of_turn: int = 0

    @property
    def set_aside(self) -> int:
        return len(self.doubts.causes) if self.doubts and self.doubts.set_aside else 0

    @property
    def scored_problems(self) -> int:
        return self.coverage.problems - self.set_aside - self.out_of_turn

    @property
    def whole_size(self) -> int:
        """The problems that a score on the whole benchmark would count."""
        return self.cell.benchmark_size - self.set_aside

    @property
    def max_attempts(self) -> int:
        return self.conduct.max_attempts

    @property
    def is_plain(self) -> bool:
        return self.conduct.is_plain


@dataclass(frozen=True)
class Summary:
    """`billed` has each call of the sweep once, whichever cells share it."""

    info: SweepInfo
    cells: Sequence[CellSummary]
    scores: Sequence[CellScores]
    billed: Usage
    by: str | None = None
    curves: Sequence[Curve] = ()

    @cached_property
    def leaderboard(self) -> Leaderboard:
        """Among several files, a file's own is never asked for."""
        return leaderboard_of(self.scores, self.by)


def summarise_file(path: Path, ks: Sequence[int] = (), *, by: str | None = None) -> Summary:
    with SweepReader(path) as reader:
        return summarise(reader.info, read_cells(reader), ks, by=by, billed=reader.billed())


def read_cells(reader: SweepReader) -> list[CellResults]:
    return [CellResults.read(reader, cell) for cell in reader.cells()]


def summarise(
    info: SweepInfo,
    cells: Sequence[CellResults],
    ks: Sequence[int] = (),
    *,
    by: str | None = None,
    billed: Usage | None = None,
) -> Summary:
    """Each cell with a harness is one more chance of a false gain, so all are corrected."""
    most = max((count for cell in cells for count in cell.planned().values()), default=0)
    for k in ks:
        if not 1 <= k <= most:
            raise InputError(
                f"pass@{k} cannot be estimated: k goes from 1 to the number of samples, {most}."
            )
    comparisons = max(sum(not cell.conduct.is_plain for cell in cells), 1)
    summaries = [_summarise_cell(cell, info, ks, comparisons) for cell in cells]
    scores = [
        CellScores.of("", info, results, summary.warnings)
        for results, summary in zip(cells, summaries, strict=True)
    ]
    billed = billed or billed_for(run for cell in cells for run in cell.all_runs())
    return Summary(info, summaries, scores, billed, by, curves_of(info, cells))


def _summarise_cell(
    results: CellResults, info: SweepInfo, ks: Sequence[int], comparisons: int
) -> CellSummary:
    rules = rules_of(results.cell, info)
    in_turn = on_prefix(results)
    doubts = doubts_of(in_turn, rules)
    scored = in_turn.without(doubts.causes) if doubts and doubts.set_aside else in_turn
    found = _figures(scored, ks, comparisons) if scored.runs else None
    tally = Tally(results.cell, results.signs)
    return CellSummary(
        cell=results.cell,
        conduct=results.conduct,
        coverage=results.coverage,
        findings=found,
        rules=rules,
        doubts=doubts,
        warnings=warnings_of(tally),
        lost_repairs=lost_repairs(tally),
        out_of_turn=len(results.runs) - len(in_turn.runs),
    )


def _figures(results: CellResults, ks: Sequence[int], comparisons: int) -> CellFigures:
    fitting = min(results.planned().values())
    ks = sorted({1, *(ks or (k for k in DEFAULT_KS if k <= fitting))})
    baseline = _scores(results, "baseline", ks)
    return CellFigures(
        baseline=baseline,
        harness=baseline if results.conduct.is_plain else _scores(results, "harness", ks),
        gain={tier: each for tier in TIERS if (each := gain(results, tier, comparisons))},
        control=resampling_control(results, comparisons),
        by_attempt={tier: repairs.pass_rate_by_attempt(results, tier) for tier in TIERS},
        repairs=repairs.repairs_by_kind(results),
        by_token_limit=by_token_limit(results),
        ceiling={tier: best for tier in TIERS if (best := ceiling(results, tier))},
    )


def _scores(results: CellResults, side: Side, ks: Sequence[int]) -> Scores:
    runs = list(results.all_runs())
    attempts = 1 if side == "baseline" else None
    replies = [attempt.reply for run in runs for attempt in run.attempts[:attempts]]
    reasons_known = any(reply.finish_reason for reply in replies)
    return Scores(
        pass_at={
            tier: {k: each for k in ks if (each := score(results, side, tier, k))} for tier in TIERS
        },
        accepted_but_wrong={t: repairs.accepted_but_wrong(results, side, t) for t in TIERS},
        outcomes=dict(Counter(outcome(answer(run, side)) for run in runs).most_common()),
        spend=cost_of_a_run(results, results.paying_side(side)),
        reasoning=reasoning_of_a_run(results, results.paying_side(side)),
        replies=len(replies),
        truncated=sum(reply.truncated for reply in replies) if reasons_known else None,
    )
