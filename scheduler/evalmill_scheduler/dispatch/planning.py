"""From a checked sweep to its file: a new one, or more work in one that exists."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path

from evalmill.errors import InputError
from evalmill.model.requests import request_fields
from evalmill.sweepfile import rows, write_sweep
from evalmill.sweepfile.records import (
    Cell,
    Server,
    SweepInfo,
    SweepSetup,
    tags_of,
    tier_notes,
    tiers_of,
)
from evalmill.sweepfile.writer import SweepWriter
from evalmill.wording import cut, quote
from evalmill_scheduler.dispatch.servers import Servers, other_weights, server_notes
from evalmill_scheduler.dispatch.stopping import put_rule
from evalmill_scheduler.spec import PlannedCell, Submission, Sweep


def write_plan(
    path: Path, submission: Submission, sweep: Sweep, servers: Servers, **meta: str
) -> None:
    """Make the file ask for this sweep, or change nothing and say what stands in the way."""
    if not path.exists():
        created = datetime.now(UTC).isoformat(timespec="seconds")
        write_sweep(path, SweepInfo(sweep.name, "sweep", created, sweep.grading), [], [])
    writer = SweepWriter(path)
    try:
        if rows.get_info(writer.db).origin != "sweep":
            raise InputError(f"{path} holds graded samples, not a sweep. Choose another --out.")
        with writer.transaction():
            writer.release_all()
            _replan(writer, sweep, servers)
            put_rule(writer, sweep.stop)
            rows.put_meta(writer.db, "spec", json.dumps(submission.sweep, default=str))
            for key, value in meta.items():
                rows.put_meta(writer.db, key, value)
    finally:
        writer.rest()


def _replan(writer: SweepWriter, sweep: Sweep, servers: Servers) -> None:
    info, before, setup = rows.get_info(writer.db), rows.get_cells(writer.db), writer.setup()
    # Not reused, so that a dropped cell's spend is never shown as a new one's.
    ids = count(int(rows.get_meta(writer.db, "last_cell", "0")) + 1)
    wanted = [_describe(sweep, *each) for each in zip(sweep.cells, servers, strict=True)]
    notes = [*info.notes, *server_notes(sweep, servers)]
    settings = [_settings(sweep, cell) for cell in wanted]
    finished = writer.finished_problems()
    positions = {_identity(each): position for position, each in enumerate(settings)}
    kept: dict[int, int] = {}
    for old in before:
        had = _settings(info, old)
        position = positions.get(_identity(had))
        has_results = any(cell == old.id for cell, _ in finished)
        if position is not None and setup:
            for label, server in servers[position].items():
                if changed := other_weights(setup.servers[old.id][label], server):
                    if has_results:
                        raise _other_weights(writer.path, old, *changed)
                    position = None
                    break
        if position is not None:
            kept[position] = old.id
            if has_results and (note := _asked_otherwise(old, wanted[position])):
                notes.append(note)
            _check_problems(writer, old, sweep.cells[position], finished)
        elif has_results:
            raise _other_settings(writer.path, old, had, settings)
        else:
            writer.discard_unfinished(old.id, writer.problem_digests(old.id))

    cells = [replace(cell, id=kept.get(at) or next(ids)) for at, cell in enumerate(wanted)]
    rows.put_meta(writer.db, "last_cell", str(next(ids) - 1))
    rows.put_cells(writer.db, cells)
    pins = {key: pin for key, pin in info.versions.items() if key.startswith(("sandbox", "rules"))}
    versions = {"evalmill": version("evalmill")} | pins
    for cell, planned, its in zip(cells, sweep.cells, servers, strict=True):
        rows.put_problems(writer.db, cell.id, planned.problems)
        writer.retry(cell.id, cell.problems)
        for label, server in its.items():
            versions[f"model {planned.helpers.get(label, planned.model).name}"] = server.served
    by_cell = {cell.id: its for cell, its in zip(cells, servers, strict=True)}
    writer.put_setup(SweepSetup(by_cell, sweep.budget))
    info = replace(info, name=sweep.name, grading=sweep.grading, seed=sweep.seed, versions=versions)
    rows.put_info(
        writer.db,
        replace(info, state="running", state_reason="", notes=tuple(dict.fromkeys(notes))),
    )


def _describe(sweep: Sweep, cell: PlannedCell, servers: Mapping[str, Server]) -> Cell:
    sent = None
    if terms := servers[""].terms:
        sent = request_fields(cell.model, terms, "", 0)
        # These two vary from one request to the next.
        sent |= dict.fromkeys(sent.keys() & {"seed", *(() if cell.model.stop else ("stop",))})
    return Cell(
        id=0,
        label=cell.label,
        benchmark=cell.benchmark.name,
        benchmark_digest=cell.benchmark.digest,
        benchmark_size=len(cell.benchmark.problems),
        problems=tuple(problem.task_id for problem in cell.problems),
        samples=sweep.samples,
        model=cell.model,
        harness=cell.harness,
        helpers=cell.helpers,
        benchmark_options=cell.benchmark_options,
        environment=cell.benchmark.environment,
        grading=None if cell.grading == sweep.grading else cell.grading,
        tiers=tiers_of(cell.problems),
        benchmark_notes=cell.benchmark.notes + tier_notes(cell.problems),
        benchmark_origin=cell.benchmark.origin,
        dialect=terms.dialect if terms else None,
        sent=sent,
        row=cell.row,
        column=cell.column,
        step=cell.model.step,
        tags=tags_of([problem.tags for problem in cell.problems]),
    )


def _settings(sweep: Sweep | SweepInfo, cell: Cell) -> dict[str, object]:
    """All that decides a cell's results, but for its problems and weights, in a user's words."""
    grading = cell.grading or sweep.grading
    tables = {"grading": grading, "model": cell.model, "harness": cell.harness}
    tables |= {f"helper {label}": model for label, model in cell.helpers.items()}
    found: dict[str, object] = {"seed": sweep.seed, "benchmark": cell.benchmark}
    found |= {"environment": cell.environment, "the benchmark's options": cell.benchmark_options}
    for table, values in tables.items():
        fields = values.model_dump(mode="json") if values else {}
        found |= {f"{table}.{key}": value for key, value in fields.items()}
    return found


def _identity(settings: Mapping[str, object]) -> str:
    return json.dumps(settings, sort_keys=True)


def _check_problems(
    writer: SweepWriter, old: Cell, cell: PlannedCell, finished: set[tuple[int, str]]
) -> None:
    digests = writer.problem_digests(old.id)
    changed = [p.task_id for p in cell.problems if digests.get(p.task_id, p.digest) != p.digest]
    for task_id in changed:
        if (old.id, task_id) in finished:
            raise InputError(
                f"{writer.path} has finished runs of {quote(task_id)}, and that problem has "
                "changed in the benchmark since. Restore it, or choose another --out."
            )
    writer.discard_unfinished(old.id, changed)


def _asked_otherwise(then: Cell, now: Cell) -> str:
    if then.sent is None and now.dialect == "tgi":
        change = "no longer get the repetition penalty of 2 that TGI made of 0.1's requests"
    elif then.sent is not None and then.dialect != now.dialect:
        change = f"come from a server of the dialect {now.dialect}, not {then.dialect}"
    else:
        return ""
    return f"From {date.today()} the replies of {quote(now.label)} {change}."


def _other_weights(path: Path, old: Cell, was: str, now: str) -> InputError:
    return InputError(
        f"{path} has finished runs of other weights, in the cell {quote(old.label)}: the server "
        f"had {quote(was)} and now has {quote(now)}. Choose another --out, or pass --new."
    )


def _other_settings(
    path: Path, old: Cell, had: dict[str, object], wanted: list[dict[str, object]]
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
