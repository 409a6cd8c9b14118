"""The servers of a sweep's cells: what they serve now, and whether a stored sweep had the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalmill.errors import EvalmillError, InputError
from evalmill.model.faults import RequestRefused, TransportFault
from evalmill.model.negotiation import notes_on
from evalmill.settings import ModelSettings, ServerRef, Terms
from evalmill.sweepfile.records import Cell, Server, SweepSetup
from evalmill_scheduler.protocol.endpoints import Endpoints
from evalmill_scheduler.protocol.served import meet, with_fix
from evalmill_scheduler.spec import PlannedCell, Sweep

# The servers of each of a sweep's cells, in its order.
Servers = list[dict[str, Server]]
_Use = tuple[ServerRef, str]


@dataclass(frozen=True)
class Met:
    """`warnings` are for the user, now."""

    servers: Servers
    warnings: tuple[str, ...]


def find_servers(
    sweep: Sweep, endpoints: Endpoints, cells: Sequence[Cell] = (), setup: SweepSetup | None = None
) -> Met:
    """Ask each server once about each model. A stored sweep's `cells` keep their terms."""
    earlier: dict[_Use, Terms | None] = {
        _use(server.ref, _model(cell, label)): server.terms
        for cell in cells
        for label, server in (setup.servers[cell.id] if setup else {}).items()
    }
    models: dict[ServerRef, dict[_Use, ModelSettings]] = {}
    for planned in sweep.cells:
        for label, ref in planned.servers.items():
            model = _model(planned, label)
            models.setdefault(ref, {})[_use(ref, model)] = model
    found: dict[_Use, Server] = {}
    doubts = []
    for ref, its in models.items():
        asked = [(model, earlier.get(use)) for use, model in its.items()]
        try:
            answers = meet(endpoints.find(ref), ref.dialect, asked)
        except (RequestRefused, TransportFault) as error:
            said = with_fix(error, ref, asked[0][0].name) if endpoints.is_own(ref) else error
            kind = (
                InputError
                if isinstance(error, RequestRefused) or endpoints.is_own(ref)
                else EvalmillError
            )
            raise kind(f"{said} Nothing was started.") from None
        for use, (served, agreement) in zip(its, answers, strict=True):
            found[use] = Server(ref, served, agreement.terms)
            if agreement.doubt:
                doubts.append(f"a trial request failed, and the runs may too. {agreement.doubt}")
    servers = [
        {label: found[_use(ref, _model(cell, label))] for label, ref in cell.servers.items()}
        for cell in sweep.cells
    ]
    return Met(servers, tuple(dict.fromkeys([*server_notes(sweep, servers), *doubts])))


def server_notes(sweep: Sweep, servers: Servers) -> Iterator[str]:
    for cell, its in zip(sweep.cells, servers, strict=True):
        for label, server in its.items():
            yield from notes_on(_model(cell, label), server.terms) if server.terms else ()


def other_weights(then: Server, now: Server) -> tuple[str, str] | None:
    """What was served and what is, if the server shows that they differ."""
    if then.served != now.served:
        return then.served, now.served
    old, new = (each.terms.weights if each.terms else () for each in (then, now))
    return (old[0], new[0]) if old and new and set(old).isdisjoint(new) else None


def _model(cell: Cell | PlannedCell, label: str) -> ModelSettings:
    model = cell.helpers.get(label, cell.model)
    assert model is not None
    return model


def _use(ref: ServerRef, model: ModelSettings) -> _Use:
    return ref, model.model_dump_json()
