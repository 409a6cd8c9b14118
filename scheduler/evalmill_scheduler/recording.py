"""What a worker's event, or its silence, changes in the sweep file."""

from dataclasses import dataclass
from typing import Literal

from evalmill_scheduler.leases import Dispatch
from evalmill_scheduler.messages import (
    Checkpointed,
    Event,
    Failed,
    Finished,
    Released,
    StartedAlone,
)
from evalmill_scheduler.store.ledger import Ledger
from evalmill_scheduler.totals import Totals


@dataclass(frozen=True)
class Lapsed:
    """Nobody renewed the lease. `lost` means that a worker may have died holding it."""

    lost: bool
    event: Literal["lapsed"] = "lapsed"


Happening = tuple[Dispatch, Event | Lapsed]


def write(ledger: Ledger, totals: Totals, dispatch: Dispatch, event: Event | Lapsed) -> bool:
    """False if the file has it already, or the run is no longer this dispatch's."""
    run, token, cell = dispatch.run, dispatch.token, dispatch.run.cell
    match event:
        case StartedAlone():
            return True
        case Checkpointed():
            if written := ledger.checkpoint(run, token, event.entry):
                totals.count_entry(cell, event.entry, event.model)
        case Finished():
            if written := ledger.finish(run, token, event.run):
                totals.count_run(cell, event.run)
        case Failed():
            if written := ledger.fail(run, token, event.cause, event.detail):
                totals.add(cell, "outcome:failed")
        case Released():
            written = ledger.release(run, token)
        case Lapsed():
            if written := ledger.release(run, token, lost=event.lost):
                totals.add(cell, "redeliveries")
    if written and isinstance(event, Checkpointed | Failed | Released):
        for cause in event.retries:
            totals.add(cell, f"transport_retries:{cause}")
    return written
