"""What the page draws of a cell. Its words and numbers are formatted here, as for the terminal."""

from collections.abc import Iterable
from dataclasses import asdict

from evalmill.analysis import formatting, tiers
from evalmill.analysis.as_json import Json
from evalmill.analysis.conclusion import (
    caveats,
    conclusion,
    what_the_rules_decide,
)
from evalmill.analysis.control import Control, Unavailable
from evalmill.analysis.results import CellResults
from evalmill.analysis.scores import Figure
from evalmill.analysis.stops import on_prefix
from evalmill.analysis.summary import CellFigures, CellSummary, Summary
from evalmill.report.document import Block
from evalmill.report.doubts import doubt_blocks
from evalmill.report.layout import cell_facts
from evalmill.report.page.grid import grid_data
from evalmill.report.page.settings import settings_data
from evalmill.report.tables import (
    CEILING,
    ONE,
    control_title,
    detail_blocks,
    extremes_text,
    score_table,
    shows_accepted,
)
from evalmill.report.warnings import cell_warnings
from evalmill.statistics import Estimate, Gain
from evalmill.sweepfile.records import Tier


def blocks_data(blocks: Iterable[Block]) -> list[Json]:
    return [asdict(block) for block in blocks]


def cell_data(summary: CellSummary, results: CellResults, sweep: Summary) -> Json:
    cell, findings = summary.cell, summary.findings
    # A lone tier goes under "plus", so that the page finds every cell's headline there.
    titles = {tiers.column(t, cell.tiers): title for t, title in tiers.titles(cell.tiers).items()}
    tables = [score_table(summary, findings), *detail_blocks(summary)] if findings else []
    return {
        "label": cell.label,
        "facts": cell_facts(summary, sweep),
        "warnings": blocks_data(cell_warnings(summary)),
        "conclusion": conclusion(summary),
        "caveats": caveats(summary),
        "notComparable": summary.conduct.footnote,
        "decided": what_the_rules_decide(summary),
        "doubts": blocks_data(doubt_blocks(summary)),
        "tests": titles,
        "suites": findings and {tier: _tier(summary, findings, tier) for tier in titles},
        "tables": blocks_data(tables),
        "settings": settings_data(summary, sweep.info),
        "repairs": not summary.is_plain,
        "stopped": bool(cell.stops),
        "uncounted": _uncounted(summary, results),
        **grid_data(results),
    }


def _uncounted(summary: CellSummary, results: CellResults) -> list[str]:
    """The problems whose runs are in no figure: those set aside, and those past a stop."""
    aside = summary.doubts.causes if summary.doubts and summary.doubts.set_aside else ()
    counted = on_prefix(results).runs
    return [problem for problem in results.runs if problem in aside or problem not in counted]


def _tier(summary: CellSummary, findings: CellFigures, tier: Tier) -> Json:
    control, conduct = findings.control, summary.conduct
    sides = {"baseline": findings.baseline}
    gains = {}
    if not conduct.is_plain:
        sides["harness"] = findings.harness
        gains["baseline"] = findings.gain[tier]
    scores = {
        side: figure_data(each.pass_at[tier][1])
        | {
            "tokens": each.spend.tokens,
            "reasoning": each.reasoning and formatting.reasoning_tokens(each.reasoning),
        }
        for side, each in sides.items()
    }
    if isinstance(control, Control):
        scores["control"] = figure_data(control.score[tier]) | {"tokens": control.tokens}
        gains["control"] = control.gain[tier]
    best, wrong = findings.ceiling.get(tier), findings.harness.accepted_but_wrong[tier]
    accepted = {"notes": [f"{wrong.runs:,} of {wrong.accepted:,} accepted answers"]}
    return {
        "names": {
            "baseline": ONE,
            "control": "asking again",
            "harness": conduct.title(),
        },
        "marked": {
            "baseline": conduct.baseline.marked(ONE),
            "control": control_title(summary),
            "harness": conduct.title(marked=True),
        },
        "mark": conduct.mark,
        "ceiling": best and figure_data(best) | {"name": CEILING},
        "scores": scores,
        "noControl": control.reason if isinstance(control, Unavailable) else None,
        "gains": {against: figure_data(figure) for against, figure in gains.items()},
        "curves": {
            side: [figure_data(figure) | {"k": k} for k, figure in each.pass_at[tier].items()]
            for side, each in sides.items()
        },
        "limits": [
            {
                "tokens": each.max_tokens,
                "ended": figure_data(Figure(each.ended[tier])),
                "codeComplete": figure_data(Figure(each.code_complete[tier])),
            }
            for each in findings.by_token_limit or ()
        ],
        "acceptedButWrong": figure_data(Figure(wrong.rate)) | accepted
        if shows_accepted(summary)
        else None,
    }


def figure_data(figure: Figure[Estimate]) -> Json:
    estimate = figure.estimate
    sign = isinstance(estimate, Gain)
    low, high = estimate.low, estimate.high
    cases = {"missing runs": figure.with_missing_runs, "all problems": figure.on_whole_benchmark}
    found: Json = {}
    if isinstance(estimate, Gain):
        # What is drawn must agree with the conclusion, which is corrected.
        low, high = estimate.corrected.low, estimate.corrected.high
        found = {
            "direction": estimate.direction,
            "evidence": formatting.evidence(estimate),
            "comparisons": estimate.corrected.comparisons,
        }
    return found | {
        "mean": estimate.mean,
        "low": low,
        "high": high,
        "text": formatting.signed(estimate.mean) if sign else formatting.rate(estimate.mean),
        "interval": " to ".join(formatting.interval(low, high, sign=sign)),
        "notes": [f"{name}: {extremes_text(case, sign)}" for name, case in cases.items() if case],
    }
