"""What the page draws of pass@1 against tokens."""

from evalmill.analysis import formatting, tiers
from evalmill.analysis.as_json import Json
from evalmill.analysis.methods import Curve, words
from evalmill.analysis.methods.curve import Level, Point
from evalmill.analysis.scores import Figure
from evalmill.report import methods
from evalmill.report.page.figures import blocks_data, figure_data


def curve_data(curve: Curve, source: str) -> Json:
    """`source` names its file, where there are several."""
    return {
        "subject": methods.subject(curve) + f", in {source}" * bool(source),
        "score": f"pass@1{tiers.on_tests(curve.tiers)}",
        "conclusion": words.conclusion_parts(curve),
        "notes": blocks_data(methods.note_blocks(curve)),
        "table": blocks_data([methods.curve_table(curve)] if curve.lines else []),
        "lines": _lines(curve),
    }


def _lines(curve: Curve) -> list[Json]:
    if curve.one_sample is None:
        return []
    start = _place(curve.one_sample, methods.ONE_SAMPLE)
    ceiling = [_place(each, methods.samples(each)) for each in curve.ceiling[1:]]
    lines = [("ceiling", methods.CEILING, ceiling)]
    for checks, levels in curve.controls.items():
        points = [_place(each, methods.tries(each)) for each in levels[1:]]
        lines.append(("again", words.control_name(curve, checks), points))
    for line in curve.lines:
        lines.append(("method", words.method_name(line), list(map(_point, line.points))))
    return [
        {"role": role, "name": name, "points": [start, *points]}
        for role, name, points in lines
        if points
    ]


def _point(point: Point) -> Json:
    about = f"{methods.budget(point)}, {methods.against_control(point)} against asking again"
    return _place(point, about) | {"better": point.contest.verdict == "better"}


def _place(point: Point | Level, about: str) -> Json:
    return figure_data(Figure(point.score)) | {
        "tokens": point.tokens,
        "about": f"{about}, {formatting.tokens(point.tokens)} tokens",
    }
