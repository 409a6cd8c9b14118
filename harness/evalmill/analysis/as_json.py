"""A report as JSON. Keys are only ever added; `format` changes if a meaning has to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.comparison import Comparison, Contrast
from evalmill.analysis.conclusion import caveats, conclusion, why_no_findings
from evalmill.analysis.control import Control, Unavailable
from evalmill.analysis.doubts import Doubts, PassAt1
from evalmill.analysis.gate import Gate
from evalmill.analysis.leaderboard import Leaderboard
from evalmill.analysis.leaderboard.as_json import leaderboard_json
from evalmill.analysis.methods.as_json import curve_json
from evalmill.analysis.results import Coverage
from evalmill.analysis.scores import Figure
from evalmill.analysis.stops import stop_json
from evalmill.analysis.summary import CellFigures, CellSummary, Scores, Summary
from evalmill.statistics import Estimate, Gain
from evalmill.sweepfile.records import TIERS, Cell, SweepInfo, Tier

FORMAT = 1
Json = dict[str, Any]


def summary_json(summary: Summary) -> Json:
    info = summary.info
    return {
        "format": FORMAT,
        "name": info.name,
        "origin": info.origin,
        "created": info.created,
        "state": info.state,
        "state_reason": info.state_reason,
        "notes": list(info.notes),
        "seed": info.seed,
        "versions": info.versions,
        "grading": info.grading.model_dump(mode="json"),
        "billed": {**asdict(summary.billed), "tokens": summary.billed.tokens},
        **leaderboard_json(summary.leaderboard),
        "cells": [_cell(cell, info) for cell in summary.cells],
        "methods": [curve_json(curve) for curve in summary.curves],
    }


def sweeps_json(board: Leaderboard, summaries: Iterable[Summary] | None = None) -> Json:
    """A report of several files."""
    sweeps = None if summaries is None else [summary_json(each) for each in summaries]
    return {"format": FORMAT, **leaderboard_json(board), "sweeps": sweeps}


def coverage_json(cell: Cell, coverage: Coverage) -> Json:
    counts = ("planned", "done", "failed", "unfinished", "skipped", "degraded", "failure_causes")
    return {
        "runs": {name: getattr(coverage, name) for name in counts},
        "problems": {
            "covered": coverage.problems,
            "planned": coverage.planned_problems,
            "benchmark": cell.benchmark_size,
        },
        "samples": {"planned": cell.samples, "fewest": coverage.fewest, "most": coverage.most},
    }


def _cell(summary: CellSummary, info: SweepInfo) -> Json:
    cell = summary.cell
    return {
        "id": cell.id,
        "label": cell.label,
        "benchmark": cell.benchmark,
        "benchmark_digest": cell.benchmark_digest,
        "benchmark_origin": cell.benchmark_origin or None,
        "benchmark_notes": list(cell.benchmark_notes),
        "tiers": list(cell.tiers),
        "settings": {
            "benchmark": cell.benchmark_options,
            "environment": cell.environment,
            "grading": (cell.grading or info.grading).model_dump(mode="json"),
            "model": cell.model and cell.model.model_dump(mode="json"),
            "dialect": cell.dialect,
            "sent": cell.sent,
            "harness": cell.harness and cell.harness.model_dump(mode="json"),
        },
        "max_attempts": summary.max_attempts,
        "candidates": summary.conduct.candidates,
        **coverage_json(cell, summary.coverage),
        "warnings": [asdict(each) for each in summary.warnings],
        "conclusion": conclusion(summary),
        "caveats": caveats(summary),
        "stopped": [stop_json(stop) for stop in cell.stops],
        "not_comparable": summary.conduct.why_not_comparable,
        "steered": sorted(summary.conduct.uses),
        "doubts": summary.doubts and _doubts(summary.doubts),
        "rule_change": cell.rule_change and asdict(cell.rule_change),
        **(_findings(summary.findings) if summary.findings else _no_findings(summary)),
    }


def _doubts(doubts: Doubts) -> Json:
    def scores(by_side: PassAt1) -> Json:
        return {
            side: {tier: asdict(each) for tier, each in by_tier.items()}
            for side, by_tier in by_side.items()
        }

    return {
        "problems": doubts.causes,
        "set_aside": doubts.set_aside,
        "with": scores(doubts.counted),
        "without": doubts.without and scores(doubts.without),
    }


def _findings(findings: CellFigures) -> Json:
    sides = {"baseline": findings.baseline, "harness": findings.harness}
    return {
        **{
            side: {
                tier: {f"pass@{k}": figure_json(figure) for k, figure in by_k.items()}
                for tier, by_k in scores.pass_at.items()
            }
            for side, scores in sides.items()
        },
        "gain": _by_tier(findings.gain),
        "ceiling": _by_tier(findings.ceiling) or None,
        "resampling": _control(findings.control),
        "accepted_but_wrong": {
            side: {tier: asdict(each) for tier, each in scores.accepted_but_wrong.items()}
            for side, scores in sides.items()
        },
        "by_attempt": {
            tier: [asdict(each) for each in rates] for tier, rates in findings.by_attempt.items()
        },
        "by_token_limit": findings.by_token_limit and list(map(asdict, findings.by_token_limit)),
        "repairs": findings.repairs,
        "outcomes": {side: scores.outcomes for side, scores in sides.items()},
        "spend": {side: _spend(scores) for side, scores in sides.items()},
        "truncated": {
            side: {"replies": scores.truncated, "of": scores.replies}
            for side, scores in sides.items()
        },
    }


def _no_findings(summary: CellSummary) -> Json:
    """The main figures keep their shape, so that a script reads null and does not crash."""
    score = {tier: {"pass@1": _blank(Estimate)} for tier in TIERS}
    return {
        "baseline": score,
        "harness": score,
        "gain": {tier: _blank(Gain) for tier in TIERS},
        "resampling": _control(Unavailable(why_no_findings(summary))),
        **dict.fromkeys(
            ("accepted_but_wrong", "by_attempt", "repairs", "outcomes", "spend", "truncated")
        ),
        "by_token_limit": None,
        "ceiling": None,
    }


def _blank(kind: type[Estimate]) -> Json:
    names = [field.name for field in fields(kind)]
    return dict.fromkeys([*names, "with_missing_runs", "on_whole_benchmark"]) | {"problems": 0}


def figure_json(figure: Figure[Estimate]) -> Json:
    value = asdict(figure)
    estimate: Json = value.pop("estimate")
    return estimate | value


def _by_tier(figures: Mapping[Tier, Figure[Estimate]]) -> Json:
    return {tier: figure_json(figure) for tier, figure in figures.items()}


def _control(control: Control | Unavailable) -> Json:
    if isinstance(control, Unavailable):
        blank = dict.fromkeys(("score", "gain", "tokens"))
        return {"available": False, "reason": control.reason, **blank}
    return {
        "available": True,
        "reason": None,
        "score": _by_tier(control.score),
        "gain": _by_tier(control.gain),
        "tokens": {"resampling": control.tokens, "repair": control.repair_tokens},
    }


def _spend(scores: Scores) -> Json:
    return {
        "per_run": asdict(scores.spend),
        "reasoning": scores.reasoning and asdict(scores.reasoning),
        "per_solved": {
            tier: asdict(scores.spend.for_each_solved(by_k[1].estimate.mean))
            for tier, by_k in scores.pass_at.items()
        },
    }


def comparisons_json(
    comparisons: Sequence[Comparison], unpaired: Sequence[ComparedCell], gate: Gate | None = None
) -> Json:
    return {
        "format": FORMAT,
        "worse": any(each.gain.direction < 0 for each in comparisons),
        "comparisons": [
            {
                "a": _compared(each.a) | _of_side(each, each.a),
                "b": _compared(each.b) | _of_side(each, each.b),
                "side": each.side,
                "tiers": list(each.tiers),
                "verdict": each.verdict,
                "conclusion": each.conclusion,
                "warnings": each.warnings,
                "coverage": each.coverage,
                "stopped": each.stopped,
                **{tier: _contrast(contrast) for tier, contrast in each.contrasts.items()},
            }
            for each in comparisons
        ],
        "unpaired": [_compared(each) for each in unpaired],
        "gate": gate and _gate(gate),
    }


def _gate(gate: Gate) -> Json:
    return {
        "outcome": gate.outcome,
        "status": gate.status,
        "reason": " ".join(gate.sentences),
        "objections": [asdict(each) for each in gate.objections],
        **asdict(gate.demands),
    }


def _compared(compared: ComparedCell) -> Json:
    coverage = coverage_json(compared.results.cell, compared.results.coverage)
    rules = {"rules": compared.rules, "set_aside": list(compared.set_aside)}
    names = {"label": compared.label, "model": compared.row, "benchmark": compared.column}
    return {"file": str(compared.path), **names, **coverage, **rules}


def _of_side(comparison: Comparison, compared: ComparedCell) -> Json:
    reason = comparison.conduct(compared).why_not_comparable
    return {"tokens": comparison.tokens(compared), "not_comparable": reason}


def _contrast(contrast: Contrast) -> Json:
    return {
        "a": asdict(contrast.a),
        "b": asdict(contrast.b),
        "difference": figure_json(contrast.difference),
        "flipped": [asdict(flip) | {"change": flip.change} for flip in contrast.flips],
    }
