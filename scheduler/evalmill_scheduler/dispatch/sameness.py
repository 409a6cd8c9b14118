"""When two cells are the same cell, and when two models are the same weights."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from evalmill.errors import InputError
from evalmill.settings import ModelSettings
from evalmill.sweepfile.records import Cell, Server, SweepInfo
from evalmill.wording import cut, quote
from evalmill_scheduler.spec import PlannedCell, Sweep
from evalmill_scheduler.spec.relabelling import renamed

Checkpoint = tuple[str, str | None, int | None]


def checkpoint_of(model: ModelSettings | None) -> Checkpoint:
    assert model is not None
    return model.name, model.revision, model.step


def names_its_weights(model: ModelSettings | None) -> bool:
    return checkpoint_of(model)[1:] != (None, None)


def settings_of(sweep: Sweep | SweepInfo, cell: Cell) -> dict[str, object]:
    """All that decides a cell's results, but for its problems and weights, in a user's words."""
    grading, numbers = cell.grading or sweep.grading, _helper_numbers(cell)
    tables = {"grading": grading, "model": cell.model, "harness": cell.harness}
    tables |= {f"helper {numbers[label]}": model for label, model in cell.helpers.items()}
    found: dict[str, object] = {"seed": sweep.seed, "benchmark": cell.benchmark}
    found |= {"environment": cell.environment, "the benchmark's options": cell.benchmark_options}
    for table, values in tables.items():
        fields = values.model_dump(mode="json") if values else {}
        fields = renamed(fields, numbers) if table == "harness" else fields
        found |= {f"{table}.{key}": value for key, value in fields.items()}
    return found


def identity(settings: Mapping[str, object]) -> str:
    return json.dumps(settings, sort_keys=True)


def servers_for(
    now: Cell | PlannedCell, then: Cell, servers: Mapping[str, Server]
) -> dict[str, Server]:
    """The servers that a cell had, under the labels that its helpers have now."""
    labels = dict(zip(_helper_numbers(then), _helper_numbers(now), strict=True)) | {"": ""}
    return {labels[label]: server for label, server in servers.items()}


def _helper_numbers(cell: Cell | PlannedCell) -> dict[str, str]:
    """In the order in which the harness mentions them, which no label changes."""
    harness = json.dumps(cell.harness and cell.harness.model_dump(mode="json"), sort_keys=True)
    marked = json.dumps(renamed(json.loads(harness), {k: f"\0{k}" for k in cell.helpers}))
    order = sorted(cell.helpers, key=lambda label: (marked.find(json.dumps(f"\0{label}")), label))
    return {label: f"#{number}" for number, label in enumerate(order, 1)}


def other_weights_error(path: Path, old: Cell, was: str, now: str) -> InputError:
    return InputError(
        f"{path} has finished runs of other weights, in the cell {quote(old.label)}: the server "
        f"had {quote(was)} and now has {quote(now)}. Give the new ones their own --step or "
        "--revision, choose another --out, or pass --new."
    )


def other_settings_error(
    path: Path, old: Cell, had: dict[str, object], wanted: Sequence[dict[str, object]]
) -> InputError:
    def differences(now: dict[str, object]) -> Iterator[str]:
        for key in {**had, **now}:
            if had.get(key) != now.get(key):
                was, is_now = (cut(json.dumps(each.get(key))) for each in (had, now))
                yield f"{key} was {was} and is now {is_now}"

    nearest = min((list(differences(now)) for now in wanted), key=len)
    if [each.partition(" ")[0] for each in nearest] == ["grading.rules"]:
        return InputError(
            f"{path} has finished runs under other rules: {nearest[0]}. To grade its replies under "
            "these, with no model, use `evalmill grade` with --rules. Or choose another --out."
        )
    return InputError(
        f"{path} has finished runs with other settings, in the cell {quote(old.label)}: "
        f"{'; '.join(nearest[:3])}. Choose another --out, pass --new, or keep the old cell in the "
        "sweep beside the new one."
    )
