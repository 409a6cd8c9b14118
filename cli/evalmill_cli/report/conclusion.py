"""One sentence for a cell, and what a reader must know before trusting it."""

from pydantic import JsonValue

from evalmill.statistics import Gain
from evalmill_cli.report import wording
from evalmill_cli.report.control import Unavailable
from evalmill_cli.report.summary import CellSummary, Coverage
from evalmill_scheduler.store.records import Cell


def conclusion(summary: CellSummary) -> str:
    findings = summary.findings
    if findings is None:
        return "No run has finished, so there is nothing to conclude."
    if not summary.repairs:
        score = findings.baseline.pass_at["plus"][1].estimate
        low, high = wording.interval(score.low, score.high)
        sentence = (
            f"pass@1 on the plus tests is {wording.rate(score.mean)} "
            f"(95% interval {low} to {high}) over {wording.counted(score.problems, 'problem')}"
        )
    elif isinstance(findings.control, Unavailable):
        gain = findings.gain["plus"].estimate
        sentence = (
            f"Whether repair beats asking again is unknown, as {findings.control.reason}; "
            f"against one attempt it {_verb(gain)} on the plus tests ({_size(gain)})"
        )
    else:
        gain = findings.control.gain["plus"].estimate
        sentence = (
            f"Against asking again up to {summary.max_attempts} attempts, repair {_verb(gain)} "
            f"on the plus tests ({_size(gain)})"
        )
        if not gain.direction:
            sentence += f"; a gain under about {wording.rate(gain.detectable)} could be missed"
    if missing := summary.coverage.missing:
        sentence += f", with {missing:,} of {summary.coverage.planned:,} runs missing"
    return sentence + "."


def _verb(gain: Gain) -> str:
    return {1: "is better", 0: "makes no detectable difference", -1: "is worse"}[gain.direction]


def _size(gain: Gain) -> str:
    return f"pass@1 {wording.signed(gain.mean)}, {wording.evidence(gain)}"


def why_not_comparable(cell: Cell, max_attempts: int) -> str | None:
    """Why the harness's score does not belong on a leaderboard, where one attempt is the rule."""
    if max_attempts == 1:
        return None
    if cell.harness and _names_base_tests(list(cell.harness.validators)):
        return "Not comparable with leaderboards: reached with feedback from the base tests."
    return "Not comparable with leaderboards: reached with more than one attempt."


def _names_base_tests(part: JsonValue) -> bool:
    if isinstance(part, dict):
        return any(map(_names_base_tests, part.values()))
    if isinstance(part, list):
        return any(map(_names_base_tests, part))
    return part == "base-tests"


def caveats(summary: CellSummary) -> list[str]:
    notes = coverage_caveats(summary.cell, summary.coverage)
    findings, harness = summary.findings, summary.cell.harness
    if findings is None or isinstance(findings.control, Unavailable):
        return notes
    if (usable := findings.control.score["plus"].estimate.problems) < summary.coverage.problems:
        notes.append(
            f"Asking again, and the gain over it, rest on the {wording.counted(usable, 'problem')} "
            f"with at least {summary.max_attempts} finished runs."
        )
    if harness and (harness.stop_on_repeat or harness.budget.model_dump(exclude_none=True)):
        notes.append(
            "This harness can stop early, on a budget or a repeat; asking again is limited by "
            "attempts alone, so compare their tokens too."
        )
    return notes


def missing_runs(coverage: Coverage) -> str | None:
    if not coverage.missing:
        return None
    causes = ", ".join(f"{cause} {count:,}" for cause, count in coverage.failure_causes.items())
    parts = [f"{coverage.failed:,} failed ({causes})"] if coverage.failed else []
    parts += [f"{coverage.unfinished:,} not finished"] if coverage.unfinished else []
    return (
        f"Missing {coverage.missing:,} of {wording.counted(coverage.planned, 'run')}: "
        f"{' and '.join(parts)}. They are left out, never counted as wrong."
    )


def coverage_caveats(cell: Cell, coverage: Coverage) -> list[str]:
    notes = [missing] if (missing := missing_runs(coverage)) else []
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
