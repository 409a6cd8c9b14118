"""From a checked sweep to its file: a new one, or more work in one that exists."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path

from evalmill.errors import InputError
from evalmill.model.requests import request_fields
from evalmill.settings import Terms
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
from evalmill.wording import quote
from evalmill_scheduler.dispatch.plugin_code import has_other_code, plan_code
from evalmill_scheduler.dispatch.sameness import checkpoint_of, other_weights_error, servers_for
from evalmill_scheduler.dispatch.servers import Servers, other_weights, server_notes, shared_names
from evalmill_scheduler.dispatch.standing import StoredCell, match_cells, with_carried
from evalmill_scheduler.dispatch.stopping import put_rule
from evalmill_scheduler.spec import PlannedCell, Submission, Sweep
from evalmill_scheduler.spec.sweep import StopRule
from evalmill_scheduler.spec.tables import checkpoint_words


def standing_of(path: Path, sweep: Sweep, *, grows: bool) -> list[StoredCell]:
    """What the file has of this sweep, before any server is asked."""
    if not path.exists():
        return []
    writer = SweepWriter(path)
    try:
        wanted = [_describe(sweep, cell, None) for cell in sweep.cells]
        stored = match_cells(writer, sweep, wanted, grows=grows)
        with_carried(wanted, stored, rows.get_info(writer.db), sweep)
        return stored
    finally:
        writer.rest()


def write_plan(
    path: Path,
    submission: Submission,
    sweep: Sweep,
    servers: Servers,
    *,
    grows: bool = False,
    idle: Collection[int] = (),
    meta: Mapping[str, str] | None = None,
) -> None:
    """Make the file ask for this sweep, or change nothing and say what stands in the way.

    A file that `grows` keeps its other benchmarks and checkpoints. The cells at the `idle`
    positions keep their failed runs.
    """
    if not path.exists():
        created = datetime.now(UTC).isoformat(timespec="seconds")
        write_sweep(path, SweepInfo(sweep.name, "sweep", created, sweep.grading), [], [])
    writer = SweepWriter(path)
    try:
        if rows.get_info(writer.db).origin != "sweep":
            raise InputError(f"{path} holds graded samples, not a sweep. Choose another --out.")
        with writer.transaction():
            writer.release_all()
            _replan(writer, sweep, servers, grows, idle)
            rows.put_meta(writer.db, "spec", json.dumps(submission.sweep, default=str))
            for key, value in (meta or {}).items():
                rows.put_meta(writer.db, key, value)
    finally:
        writer.rest()


def relabelled(cells: Sequence[Cell], planned: Sequence[PlannedCell]) -> list[Cell]:
    """Harnesses name their helpers by label, and stops the cells that decided them."""
    pairs = list(zip(cells, planned, strict=True))
    names = {old.row: now.row for old, now in pairs}
    return [
        replace(
            old,
            label=now.label,
            row=now.row,
            column=now.column,
            method=now.method,
            harness=now.harness,
            helpers=now.helpers,
            stops=tuple(replace(s, against=names.get(s.against, s.against)) for s in old.stops),
        )
        for old, now in pairs
    ]


def _replan(
    writer: SweepWriter, sweep: Sweep, servers: Servers, grows: bool, idle: Collection[int]
) -> None:
    info, finished = rows.get_info(writer.db), writer.finished_problems()
    # Not reused, so that a dropped cell's spend is never shown as a new one's.
    ids = count(int(rows.get_meta(writer.db, "last_cell", "0")) + 1)
    pairs = zip(sweep.cells, servers, strict=True)
    wanted = [_describe(sweep, cell, its[""].terms) for cell, its in pairs]
    busy = (cell for at, cell in enumerate(sweep.cells) if at not in idle)
    notes = [*info.notes, *server_notes(sweep, servers), *shared_names(busy)]
    stored = match_cells(writer, sweep, wanted, grows=grows)
    kept: dict[int, int] = {}
    for old in stored:
        at = old.position
        if (
            at is not None
            and _same_weights(writer, old, wanted[at], servers[at])
            and not _starts_afresh(writer, old, sweep.cells[at])
        ):
            kept[at] = old.cell.id
            if old.has_results and (note := _asked_otherwise(old.cell, wanted[at])):
                notes.append(note)
            _check_problems(writer, old.cell, sweep.cells[at], finished)
        elif not old.is_carried:
            writer.discard_unfinished(old.cell.id, writer.problem_digests(old.cell.id))
    for at in range(len(wanted)):
        if at not in kept:
            _check_checkpoint(writer, stored, wanted[at], servers[at][""])

    cells = [replace(cell, id=kept.get(at) or next(ids)) for at, cell in enumerate(wanted)]
    rows.put_meta(writer.db, "last_cell", str(next(ids) - 1))
    rows.put_cells(writer.db, every := with_carried(cells, stored, info, sweep))
    for at, (cell, planned) in enumerate(zip(cells, sweep.cells, strict=True)):
        rows.put_problems(writer.db, cell.id, planned.problems)
        plan_code(writer.db, cell.id, planned.plugins)
        writer.retry(cell.id, () if at in idle else cell.problems)
    by_cell = {cell.id: its for cell, its in zip(cells, servers, strict=True)}
    by_cell |= {old.cell.id: old.servers for old in stored if old.is_carried}
    pins = {key: pin for key, pin in info.versions.items() if key.startswith(("sandbox", "rules"))}
    versions = {"evalmill": version("evalmill")} | pins | _served_versions(every, by_cell)
    writer.put_setup(SweepSetup(by_cell, sweep.budget))
    put_rule(writer, sweep.stop and _among(sweep.stop, cells, every))
    info = replace(info, name=sweep.name, grading=sweep.grading, seed=sweep.seed, versions=versions)
    rows.put_info(
        writer.db,
        replace(info, state="running", state_reason="", notes=tuple(dict.fromkeys(notes))),
    )


def _describe(sweep: Sweep, cell: PlannedCell, terms: Terms | None) -> Cell:
    sent = None
    if terms:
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
        method=cell.method,
        once=cell.once,
        step=cell.model.step,
        tags=tags_of([problem.tags for problem in cell.problems]),
    )


def _among(rule: StopRule, cells: Sequence[Cell], every: Sequence[Cell]) -> StopRule:
    """A rule knows its cells by their places, which those that the file keeps can shift."""
    places = {cell.id: place for place, cell in enumerate(every)}
    now = [places[cell.id] for cell in cells]
    pairs = ((now[own], other if rule.earlier else now[other]) for own, other in rule.pairs)
    return replace(rule, pairs=tuple(pairs))


def _starts_afresh(writer: SweepWriter, old: StoredCell, cell: PlannedCell) -> bool:
    """With no finished run to keep, it need not mix a plugin's old code with its new."""
    return not old.has_results and has_other_code(writer.db, old.cell.id, cell.plugins)


def _same_weights(
    writer: SweepWriter, old: StoredCell, cell: Cell, servers: Mapping[str, Server]
) -> bool:
    for label, then in servers_for(cell, old.cell, old.servers).items():
        if changed := other_weights(then, servers[label]):
            if old.has_results:
                raise other_weights_error(writer.path, old.cell, *changed)
            return False
    return True


def _check_checkpoint(
    writer: SweepWriter, stored: Sequence[StoredCell], new: Cell, server: Server
) -> None:
    """A new cell of a checkpoint must get the weights that its finished cells had."""
    for old in stored:
        then, model = old.servers[""], old.cell.model
        alike = old.is_carried or model == new.model or then.ref == server.ref
        same = old.has_results and alike and checkpoint_of(model) == checkpoint_of(new.model)
        if same and (changed := other_weights(then, server)):
            raise other_weights_error(writer.path, old.cell, *changed)


def _served_versions(
    cells: Sequence[Cell], servers: Mapping[int, Mapping[str, Server]]
) -> dict[str, str]:
    served = {
        checkpoint_of(cell.helpers.get(label, cell.model)): server.served
        for cell in cells
        for label, server in servers[cell.id].items()
    }
    names, versions = Counter(name for name, _, _ in served), {}
    for (name, revision, step), weights in served.items():
        words = checkpoint_words(revision, step) if names[name] > 1 else []
        versions[" ".join(["model", name, *words])] = weights
    return versions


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
