"""A sweep that is sent again: whether it is the stored one, and what that one takes over."""

import json
from collections.abc import Iterable
from dataclasses import replace

from evalmill.sweepfile.records import Cell
from evalmill_scheduler.dispatch.live_sweep import LiveSweep
from evalmill_scheduler.dispatch.planning import relabelled
from evalmill_scheduler.dispatch.plugin_code import changed_plugins
from evalmill_scheduler.dispatch.sameness import names_its_weights, servers_for
from evalmill_scheduler.dispatch.servers import (
    Servers,
    other_weights,
)
from evalmill_scheduler.spec import Submission, Sweep


def has_same_data(old: LiveSweep, sweep: Sweep) -> bool:
    """Both come from one request, but for its labels, so their cells pair up."""
    return [c.benchmark_digest for c in old.cells] == [c.benchmark.digest for c in sweep.cells]


def changed_weights(old: LiveSweep, sweep: Sweep, servers: Servers) -> dict[bool, tuple[str, str]]:
    """What the servers had and have, under whether a step or a revision names those weights."""
    return {
        names_its_weights(planned.helpers.get(label, planned.model)): changed
        for cell, planned, its in zip(old.cells, sweep.cells, servers, strict=True)
        for label, then in servers_for(planned, cell, old.setup.servers[cell.id]).items()
        if (changed := other_weights(then, its[label]))
    }


def other_code(old: LiveSweep, sweep: Sweep) -> list[str]:
    return [
        f"{told} To run it with the new code, install that on the cluster, restart the scheduler "
        "and the workers, and submit with --new."
        for told in changed_plugins(old.writer.db, old.cells, sweep.plugins)
    ]


def has_labels(cells: Iterable[Cell], sweep: Sweep) -> bool:
    return all(
        (cell.label, cell.helpers) == (now.label, now.helpers)
        and (not cell.row or (cell.row, cell.column) == (now.row, now.column))
        and cell.method in ("", now.method)
        for cell, now in zip(cells, sweep.cells, strict=True)
    )


def relabel(old: LiveSweep, sweep: Sweep, submission: Submission) -> list[str]:
    """Says so, if any label was another."""
    if has_labels(old.cells, sweep):
        return []
    pairs = zip(old.cells, sweep.cells, strict=True)
    servers = {c.id: servers_for(now, c, old.setup.servers[c.id]) for c, now in pairs}
    cells = relabelled(old.cells, sweep.cells)
    old.relabel(cells, replace(old.setup, servers=servers), json.dumps(submission.sweep))
    return [f"only labels differ from {old.id}, so its runs have the new ones now."]


def follow_stop(old: LiveSweep, submission: Submission, sweep: Sweep, dry_run: bool) -> list[str]:
    """A sweep goes by the [stop] table that it was last sent with."""
    if sweep.stop == old.stopper.rule or old.info.state == "cancelled":
        return []
    if not dry_run:
        old.stop_by(sweep.stop, submission.sweep)
    how = "by this [stop] table" if sweep.stop else "without its [stop] table"
    return [f"{old.id} {'would go' if dry_run else 'goes'} on {how}, and repeats no run."]
