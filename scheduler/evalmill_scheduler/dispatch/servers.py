"""The servers of a sweep's cells: what they serve now, and whether a stored sweep had the same."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evalmill.errors import EvalmillError, InputError
from evalmill.model.adapting import notes_on
from evalmill.model.faults import RequestRefused, TransportFault
from evalmill.model.negotiation import only_model
from evalmill.settings import ModelSettings, ServerRef
from evalmill.sweepfile.records import Cell, Server
from evalmill.wording import quote
from evalmill_scheduler.dispatch.sameness import checkpoint_of
from evalmill_scheduler.protocol.endpoints import Endpoints
from evalmill_scheduler.protocol.served import meet, probe, with_fix
from evalmill_scheduler.spec import PlannedCell, Sweep

# The servers of each of a sweep's cells, in its order.
Servers = list[dict[str, Server]]
Stored = Sequence[tuple[Cell, Mapping[str, Server]]]
_Use = tuple[ServerRef, str]


@dataclass(frozen=True)
class Met:
    """`doubts` say what could not be checked."""

    servers: Servers
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.notes + self.doubts


def served_name(ref: ServerRef, endpoints: Endpoints) -> str:
    """For a model whose name was left out."""
    endpoint = endpoints.find(ref)
    try:
        listing = probe(endpoint)
    except EvalmillError as error:
        kind = InputError if endpoints.is_own(ref) else EvalmillError
        raise kind(f"{error} Without --model, the server is asked for the model's name.") from None
    return only_model(listing, ref.url or endpoint.name)


def find_servers(sweep: Sweep, endpoints: Endpoints, stored: Stored = ()) -> Met:
    """Ask each server once about each model. `stored` cells keep their terms."""
    uses = [
        (ref, _model(cell, label)) for cell in sweep.cells for label, ref in cell.servers.items()
    ]
    found, doubts = _meet_all(uses, endpoints, _by_use(stored))
    servers = [
        {label: found[_use(ref, _model(cell, label))] for label, ref in cell.servers.items()}
        for cell in sweep.cells
    ]
    notes = dict.fromkeys((*server_notes(sweep, servers), *shared_names(sweep.cells)))
    return Met(servers, tuple(notes), doubts)


def shared_names(cells: Iterable[PlannedCell]) -> Iterator[str]:
    """Notes on checkpoints that are run at once, and that their server cannot tell apart."""
    first: dict[tuple[str | None, str], PlannedCell] = {}
    for cell in cells:
        ref = cell.servers[""]
        other = first.setdefault((ref.url or ref.endpoint, cell.model.name), cell)
        if checkpoint_of(other.model) != checkpoint_of(cell.model):
            yield (
                f"{quote(other.model_label)} and {quote(cell.model_label)} ask one server for one "
                "name, so both get the weights that it has now. Run each when it is served."
            )


def changed_weights(stored: Stored, endpoints: Endpoints) -> tuple[str, str] | None:
    """What a server had and what it has, for the first that shows other weights."""
    then = _by_use(stored)
    uses = [(s.ref, _model(cell, label)) for cell, its in stored for label, s in its.items()]
    found = _meet_all(uses, endpoints, then)[0]
    return next(filter(None, (other_weights(then[use], now) for use, now in found.items())), None)


def check_weights(stored: Stored, endpoints: Endpoints) -> None:
    """For stored cells that go on as they are."""
    if changed := changed_weights(stored, endpoints):
        raise InputError(
            f"The sweep began on {quote(changed[0])}, and the server now has "
            f"{quote(changed[1])}. Serve the first model again."
        )


def _by_use(stored: Stored) -> dict[_Use, Server]:
    return {
        _use(server.ref, _model(cell, label)): server
        for cell, its in stored
        for label, server in its.items()
    }


def _meet_all(
    uses: Sequence[tuple[ServerRef, ModelSettings]],
    endpoints: Endpoints,
    stored: dict[_Use, Server],
) -> tuple[dict[_Use, Server], tuple[str, ...]]:
    models: dict[ServerRef, dict[_Use, ModelSettings]] = {}
    for ref, model in uses:
        models.setdefault(ref, {})[_use(ref, model)] = model
    found: dict[_Use, Server] = {}
    doubts = []
    for ref, its in models.items():
        asked = [
            (model, stored[use].terms if use in stored else None) for use, model in its.items()
        ]
        try:
            answers = meet(endpoints.find(ref), ref, asked)
        except (RequestRefused, TransportFault) as error:
            own = endpoints.is_own(ref)
            kind = InputError if own or isinstance(error, RequestRefused) else EvalmillError
            said = with_fix(error, ref, asked[0][0].name) if own else error
            raise kind(f"{said} Nothing was started.") from None
        for use, (served, agreement) in zip(its, answers, strict=True):
            found[use] = Server(ref, served, agreement.terms)
            if agreement.doubt:
                doubts.append(f"a trial request failed, and the runs may too. {agreement.doubt}")
            if use in stored and _is_listed(stored[use]) and not agreement.terms.listed:
                # The workers go on asking for the list, and pause the sweep if it has changed.
                found[use] = replace(stored[use], ref=ref)
                doubts.append(f"the server did not list {quote(its[use].name)} this time.")
    return found, tuple(dict.fromkeys(doubts))


def _is_listed(server: Server) -> bool:
    return server.terms is None or server.terms.listed


def server_notes(sweep: Sweep, servers: Servers) -> Iterator[str]:
    for cell, its in zip(sweep.cells, servers, strict=True):
        for label, server in its.items():
            yield from notes_on(_model(cell, label), server.terms) if server.terms else ()


def other_weights(then: Server, now: Server) -> tuple[str, str] | None:
    """What was served and what is, if the server shows that they differ."""
    if then.served != now.served and _is_listed(then) and _is_listed(now):
        return then.served, now.served
    old, new = (each.terms.weights if each.terms else () for each in (then, now))
    return (old[0], new[0]) if old and new and set(old).isdisjoint(new) else None


def _model(cell: Cell | PlannedCell, label: str) -> ModelSettings:
    model = cell.helpers.get(label, cell.model)
    assert model is not None
    return model


def _use(ref: ServerRef, model: ModelSettings) -> _Use:
    return replace(ref, aliases=()), model.model_dump_json()
