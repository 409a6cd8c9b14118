"""A cell's settings, under the keys of a sweep's TOML."""

import json
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from evalmill.analysis.as_json import Json
from evalmill.analysis.summary import CellSummary
from evalmill.sweepfile.records import Cell, SweepInfo

_Pairs = list[tuple[str, str]]


def settings_data(summary: CellSummary, info: SweepInfo) -> list[tuple[str, _Pairs]]:
    """Groups of keys and values. A group has only what the file knows, and what had an effect."""
    return [(title, _pairs(values)) for title, values in _groups(summary, info) if values]


def _groups(summary: CellSummary, info: SweepInfo) -> Iterator[tuple[str, Json]]:
    cell = summary.cell
    yield "model", _model(cell)
    if not summary.is_plain and cell.harness:
        yield "harness", _values(cell.harness)
        yield from ((f"model {name}", _values(each)) for name, each in cell.helpers.items())
    benchmark = {"name": cell.benchmark, **cell.benchmark_options}
    yield "benchmark", benchmark | {"digest": cell.benchmark_digest[:12] or None}
    if info.origin != "imported":
        yield "grading", _values(cell.grading or info.grading) | {"environment": cell.environment}


def _model(cell: Cell) -> Json:
    if cell.model is None:
        return {"step": cell.step, "settings": "unknown, as the samples were made elsewhere"}
    values = _values(cell.model)
    if cell.sent is not None:
        # A server may refuse these, and `extra_body` may replace them.
        values |= {key: cell.sent.get(key, "not sent") for key in ("temperature", "top_p")}
    return values | {"dialect": cell.dialect}


def _values(settings: BaseModel) -> Json:
    """Without the switches and lists that were left off or empty."""
    given = settings.model_dump(mode="json", exclude_defaults=True)
    every = settings.model_dump(mode="json", exclude_none=True)
    return {key: value for key, value in every.items() if value or key in given}


def _pairs(values: Mapping[str, object]) -> _Pairs:
    return [(key, _text(value)) for key, value in values.items() if value is not None]


def _text(value: object) -> str:
    if isinstance(value, str) and value.strip() == value != "":
        return value
    return json.dumps(value, ensure_ascii=False)
