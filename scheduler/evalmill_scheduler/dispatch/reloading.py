"""Reading the endpoints file again, while the scheduler runs."""

import logging

from evalmill.errors import InputError
from evalmill.wording import counted
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.dispatch.statuses import summaries_of
from evalmill_scheduler.protocol.endpoints import read_endpoints
from evalmill_scheduler.status import Reload

log = logging.getLogger(__name__)


def reload_endpoints(scheduler: Scheduler) -> Reload:
    """A file with a fault raises `InputError`, and changes nothing."""
    if (path := scheduler.endpoints.source) is None:
        raise InputError("This scheduler has no endpoints file.")
    try:
        endpoints = read_endpoints(path)
    except InputError as error:
        log.error("the endpoints stay as they were: %s", error)
        raise InputError(f"{error} The endpoints stay as they were.") from None

    with scheduler.lock:
        old, new = ({e.name: e for e in its.all} for its in (scheduler.endpoints, endpoints))
        scheduler.use(endpoints)
        unfinished = (s.id for s in summaries_of(scheduler) if s.state in ("running", "paused"))
        done = Reload(
            added=[name for name in new if name not in old],
            changed=[name for name in new if name in old and new[name] != old[name]],
            removed=[name for name in old if name not in new],
            stranded=[s for s in unfinished if _is_stranded(scheduler, s)],
        )
    counts = ", ".join(f"{len(names)} {what}" for what, names in done if what != "stranded")
    log.info("read the endpoints again: %s", counts)
    if done.stranded:
        log.warning("an endpoint is missing for %s", counted(len(done.stranded), "sweep"))
    return done


def _is_stranded(scheduler: Scheduler, sweep_id: str) -> bool:
    """A cell with no runs left needs no endpoint."""
    if sweep := scheduler.catalogue.loaded.get(sweep_id):
        return bool(sweep.unroutable)
    card = scheduler.catalogue.cards[sweep_id]
    return not all(map(scheduler.endpoints.name_of, (*card.left, *card.helpers)))
