"""The conclusion for a cell, and what a reader must know before trusting it."""

from evalmill.analysis import formatting, tiers
from evalmill.analysis.conduct import SEVERAL_CALLS, Conduct
from evalmill.analysis.control import Unavailable
from evalmill.analysis.doubts import RULES
from evalmill.analysis.results import Coverage
from evalmill.analysis.stops import skipped_runs, stop_sentence
from evalmill.analysis.strategy import is_plain_resampling
from evalmill.analysis.summary import CellFigures, CellSummary
from evalmill.statistics import Gain
from evalmill.sweepfile.records import Cell
from evalmill.wording import counted


def conclusion(summary: CellSummary) -> str:
    return " ".join([*map(stop_sentence, summary.cell.stops), _of_own_runs(summary)])


def _of_own_runs(summary: CellSummary) -> str:
    findings, on = summary.findings, tiers.on_tests(summary.cell.tiers)
    if findings is None:
        return f"{why_no_findings(summary).capitalize()}, so there is nothing to conclude."
    conduct = summary.conduct
    if conduct.is_plain:
        score = findings.baseline.pass_at["plus"][1].estimate
        low, high = formatting.interval(score.low, score.high)
        kind = "confidence sequence" if summary.cell.stops else "interval"
        sentence = (
            f"{'Its ' * bool(summary.cell.stops)}pass@1{on} is {formatting.rate(score.mean)} "
            f"(95% {kind} {low} to {high}) over {counted(score.problems, 'problem')}"
        )
    elif is_plain_resampling(summary.cell):
        sentence = f"This harness only asks again, with no feedback{_of_resampling(findings, on)}"
    else:
        sentence = _of_harness(findings, conduct, on)
    if conduct.repairs and summary.lost_repairs:
        rest = sentence[0].lower() + sentence[1:]
        sentence = f"{summary.lost_repairs}, so this may understate the harness: {rest}"
    if conduct.saw_hidden_tests:
        sentence += "; those tests steered it, so its score is not comparable"
    if summary.cell.stops:
        over = f", over {counted(summary.scored_problems, 'problem')}" * (not conduct.is_plain)
        sentence += f"{over} of {summary.whole_size:,}"
    if missing := summary.coverage.missing:
        sentence += f", with {missing:,} of {summary.coverage.planned:,} runs missing"
    return sentence + "."


def why_no_findings(summary: CellSummary) -> str:
    return "every problem that ran is set aside" if summary.set_aside else "no run has finished"


def _of_harness(findings: CellFigures, conduct: Conduct, on: str) -> str:
    if isinstance(control := findings.control, Unavailable):
        return (
            f"Whether {conduct.noun} beats asking again is unknown, as {control.reason}; "
            f"against one attempt it {_result(findings.gain['plus'].estimate, on)}"
        )
    gain = control.gain["plus"].estimate
    attempts = conduct.max_attempts * conduct.candidates
    sentence = f"Against asking again up to {attempts} attempts, {conduct.noun} {_result(gain, on)}"
    return (
        sentence if gain.direction else f"{sentence}; {formatting.could_be_missed(gain, 'a gain')}"
    )


def _of_resampling(findings: CellFigures, on: str) -> str:
    if isinstance(control := findings.control, Unavailable):
        return f"; against one attempt it {_result(findings.gain['plus'].estimate, on)}"
    gain = control.gain["plus"].estimate
    return (
        ", so it should match the estimate for asking again, "
        f"{'yet' if gain.direction else 'and'} it {_result(gain, on)}"
    )


def _result(gain: Gain, on: str) -> str:
    verb = {1: "is better", 0: "makes no detectable difference", -1: "is worse"}[gain.direction]
    return f"{verb}{on} ({formatting.change(gain)})"


def caveats(summary: CellSummary) -> list[str]:
    notes = [*summary.cell.benchmark_notes, *coverage_caveats(summary.cell, summary.coverage)]
    if summary.out_of_turn:
        notes.append(
            f"The figures leave out {counted(summary.out_of_turn, 'problem')} that ran ahead of "
            "the shuffled order, since quick answers are not a fair sample."
        )
    if doubts := summary.doubts:
        one = len(doubts.causes) == 1
        notes.append(
            f"{counted(len(doubts.causes), 'problem')} {'is' if one else 'are'} in doubt. "
            f"Under {RULES[summary.rules]} {'it is' if one else 'they are'} "
            f"{'set aside from' if doubts.set_aside else 'counted in'} the score."
        )
    conduct = summary.conduct
    decision = "retry" if conduct.repairs else "choice"
    if (change := summary.cell.rule_change) and not summary.is_plain:
        notes.append(
            f"The checks that decided each {decision} were made under "
            f"{RULES.get(change.other, change.other)}. Only the figures of one attempt are what a "
            f"sweep under {RULES[summary.rules]} would give."
        )
    findings, harness = summary.findings, summary.cell.harness
    if findings is None or isinstance(findings.control, Unavailable):
        return [*notes, *conduct.notes_on_calls]
    if (usable := findings.control.score["plus"].estimate.problems) < summary.scored_problems:
        notes.append(
            f"Asking again, and the gain over it, rest on the {counted(usable, 'problem')} "
            f"with at least {summary.max_attempts} finished runs."
        )
    if harness and (harness.stop_on_repeat or harness.budget.model_dump(exclude_none=True)):
        notes.append(
            "This harness can stop early, on a budget or a repeat; asking again is limited by "
            "attempts alone, so compare their tokens too."
        )
    if conduct.selects and not conduct.selects_by_verdict:
        notes.append(
            "Asking again stops at the first answer that the validators accept. The selector is "
            "not told their verdicts, and every candidate is paid for, so compare their tokens too."
        )
    if conduct.several_calls:
        notes.append(
            f"An attempt of this harness {SEVERAL_CALLS}, and one of asking again cannot. So a "
            "gain may come from those calls rather than from feedback."
        )
    if conduct.selector_calls:
        notes.append("Its selector calls a model too, and asking again makes no such call.")
    return notes


def what_the_rules_decide(summary: CellSummary) -> str | None:
    if (change := summary.cell.rule_change) is None:
        return None
    decided = change.pass_only_now + change.fail_only_now
    return (
        f"The rules decide {decided:,} of {counted(change.verdicts, 'verdict')}: "
        f"{change.pass_only_now:,} passed only under {RULES[summary.rules]}, and "
        f"{change.fail_only_now:,} only under {RULES.get(change.other, change.other)}."
    )


def missing_runs(coverage: Coverage) -> str | None:
    if not coverage.missing:
        return None
    causes = ", ".join(f"{cause} {count:,}" for cause, count in coverage.failure_causes.items())
    parts = [f"{coverage.failed:,} failed ({causes})"] if coverage.failed else []
    parts += [f"{coverage.unfinished:,} not finished"] if coverage.unfinished else []
    return (
        f"Missing {coverage.missing:,} of {counted(coverage.planned, 'run')}: "
        f"{' and '.join(parts)}. They are left out, never counted as wrong."
    )


def coverage_caveats(cell: Cell, coverage: Coverage) -> list[str]:
    notes = [missing] if (missing := missing_runs(coverage)) else []
    if cell.stops:
        return [*notes, skipped_runs(cell, coverage)]
    if coverage.problems and coverage.problems < cell.benchmark_size:
        notes.append(
            f"Covers {coverage.problems:,} of the {cell.benchmark_size:,} problems of "
            f"{cell.benchmark}, so it is not a score on the whole benchmark."
        )
    if coverage.fewest != coverage.most:
        notes.append(
            f"Problems have from {coverage.fewest:,} to {coverage.most:,} samples; "
            "each problem counts the same."
        )
    return notes
