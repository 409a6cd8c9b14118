"""A curve in the report's JSON."""

from dataclasses import asdict
from typing import Any

from evalmill.analysis.methods import words
from evalmill.analysis.methods.curve import Curve, Point


def curve_json(curve: Curve) -> dict[str, Any]:
    return {
        "model": curve.model,
        "benchmark": curve.benchmark,
        "conclusion": words.conclusion(curve),
        "caveats": [*words.cautions(curve), *words.notes(curve)],
        "one_sample": curve.one_sample and asdict(curve.one_sample),
        "lines": [
            {
                "method": line.method,
                "checks": line.checks.name,
                "hidden_tests": line.checks.hidden,
                "points": [_point(point) for point in line.points],
            }
            for line in curve.lines
        ],
        "controls": [
            {"checks": checks.name, "points": [asdict(level) for level in levels]}
            for checks, levels in curve.controls.items()
        ],
        "ceiling": [asdict(level) for level in curve.ceiling],
    }


def _point(point: Point) -> dict[str, Any]:
    control = asdict(point.contest)
    return {
        "cell": point.cell.label,
        "attempts": point.attempts,
        "candidates": point.candidates,
        "tokens": point.tokens,
        "score": asdict(point.score),
        "ceiling": point.ceiling and asdict(point.ceiling),
        "verdict": control.pop("verdict"),
        "gain": control.pop("gain"),
        "control": control,
        "over_one_sample": point.over_one_sample and asdict(point.over_one_sample),
        "leads": point.leads,
        "tied_with": list(point.tied),
    }
