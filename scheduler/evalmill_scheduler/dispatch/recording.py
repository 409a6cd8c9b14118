"""What a worker's event, or its silence, changes in the sweep file."""

from dataclasses import dataclass
from typing import Literal

from evalmill.sweepfile.writer import SweepWriter
from evalmill_scheduler.dispatch.leases import Dispatch
from evalmill_scheduler.dispatch.totals import Totals
from evalmill_scheduler.protocol.messages import (
    Checkpointed,
    Event,
    Failed,
    Finished,
    Released,
    StartedAlone,
)


@dataclass(frozen=True)
class Lapsed:
    """A lease that nobody renewed. `lost` means that a worker may have died holding it."""

    lost: bool
    event: Literal["lapsed"] = "lapsed"


DispatchEvent = tuple[Dispatch, Event | Lapsed]


def write(writer: SweepWriter, totals: Totals, dispatch: Dispatch, event: Event | Lapsed) -> bool:
    """False if the file has it already, or the run is no longer this dispatch's."""
    run, token, cell = dispatch.run, dispatch.token, dispatch.run.cell
    match event:
        case StartedAlone():
            return True
        case Checkpointed():
            if written := writer.checkpoint(run, token, event.entry):
                totals.count_entry(cell, event.entry, event.model)
        case Finished():
            before = writer.result(run)
            if (written := writer.finish(run, token, event.run, before)) and before is None:
                totals.count_run(cell, event.run)
        case Failed():
            if written := writer.fail(run, token, event.cause, event.detail):
                totals.add(cell, "outcome:failed")
        case Released():
            written = writer.release(run, token)
        case Lapsed():
            if written := writer.release(run, token, lost=event.lost):
                totals.add(cell, "redeliveries")
    if written and isinstance(event, Checkpointed | Failed | Released):
        for cause in event.retries:
            totals.add(cell, f"transport_retries:{cause}")
    return written
