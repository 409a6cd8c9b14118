"""A report as JSON. Keys are only ever added; `format` changes if a meaning has to."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from evalmill.statistics import Estimate, Gain
from evalmill_cli.report.conclusion import caveats, conclusion, why_not_comparable
from evalmill_cli.report.control import Control, Unavailable
from evalmill_cli.report.results import SUITES, Suite
from evalmill_cli.report.scores import Figure
from evalmill_cli.report.summary import CellSummary, Coverage, Findings, Scores, Summary
from evalmill_scheduler.store.records import Cell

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
        "seed": info.seed,
        "versions": info.versions,
        "grading": info.grading.model_dump(mode="json"),
        "cells": [_cell(cell) for cell in summary.cells],
    }


def coverage_json(cell: Cell, coverage: Coverage) -> Json:
    return {
        "runs": {
            "planned": coverage.planned,
            "done": coverage.done,
            "failed": coverage.failed,
            "unfinished": coverage.unfinished,
            "degraded": coverage.degraded,
            "failure_causes": coverage.failure_causes,
        },
        "problems": {
            "covered": coverage.problems,
            "planned": coverage.planned_problems,
            "benchmark": cell.benchmark_size,
        },
        "samples": {"planned": cell.samples, "fewest": coverage.fewest, "most": coverage.most},
    }


def _cell(summary: CellSummary) -> Json:
    cell = summary.cell
    return {
        "id": cell.id,
        "label": cell.label,
        "benchmark": cell.benchmark,
        "benchmark_digest": cell.benchmark_digest,
        "settings": {
            "model": cell.model and cell.model.model_dump(mode="json"),
            "harness": cell.harness and cell.harness.model_dump(mode="json"),
        },
        "max_attempts": summary.max_attempts,
        **coverage_json(cell, summary.coverage),
        "conclusion": conclusion(summary),
        "caveats": caveats(summary),
        "not_comparable": why_not_comparable(cell, summary.max_attempts),
        **(_findings(summary.findings) if summary.findings else _no_findings()),
    }


def _findings(findings: Findings) -> Json:
    sides = {"baseline": findings.baseline, "harness": findings.harness}
    return {
        **{
            side: {
                suite: {f"pass@{k}": figure_json(figure) for k, figure in by_k.items()}
                for suite, by_k in scores.pass_at.items()
            }
            for side, scores in sides.items()
        },
        "gain": _by_suite(findings.gain),
        "resampling": _control(findings.control),
        "accepted_but_wrong": {
            side: {suite: asdict(each) for suite, each in scores.accepted_but_wrong.items()}
            for side, scores in sides.items()
        },
        "by_attempt": {
            suite: [asdict(each) for each in rates] for suite, rates in findings.by_attempt.items()
        },
        "repairs": findings.repairs,
        "outcomes": {side: scores.outcomes for side, scores in sides.items()},
        "spend": {side: _spend(scores) for side, scores in sides.items()},
        "truncated": {
            side: {"replies": scores.truncated, "of": scores.replies}
            for side, scores in sides.items()
        },
    }


def _no_findings() -> Json:
    """The main figures keep their shape, so that a script reads null and does not crash."""
    score = {suite: {"pass@1": _blank(Estimate)} for suite in SUITES}
    return {
        "baseline": score,
        "harness": score,
        "gain": {suite: _blank(Gain) for suite in SUITES},
        "resampling": _control(Unavailable("no run has finished")),
        **dict.fromkeys(
            ("accepted_but_wrong", "by_attempt", "repairs", "outcomes", "spend", "truncated")
        ),
    }


def _blank(kind: type[Estimate]) -> Json:
    names = [field.name for field in fields(kind)]
    return dict.fromkeys([*names, "with_missing_runs", "on_whole_benchmark"]) | {"problems": 0}


def figure_json(figure: Figure[Estimate]) -> Json:
    value = asdict(figure)
    estimate: Json = value.pop("estimate")
    return estimate | value


def _by_suite(figures: Mapping[Suite, Figure[Estimate]]) -> Json:
    return {suite: figure_json(figure) for suite, figure in figures.items()}


def _control(control: Control | Unavailable) -> Json:
    if isinstance(control, Unavailable):
        blank = dict.fromkeys(("score", "gain", "tokens"))
        return {"available": False, "reason": control.reason, **blank}
    return {
        "available": True,
        "reason": None,
        "score": _by_suite(control.score),
        "gain": _by_suite(control.gain),
        "tokens": {"resampling": control.tokens, "repair": control.repair_tokens},
    }


def _spend(scores: Scores) -> Json:
    return {
        "per_run": asdict(scores.spend),
        "per_solved": {
            suite: asdict(scores.spend.for_each_solved(by_k[1].estimate.mean))
            for suite, by_k in scores.pass_at.items()
        },
    }
