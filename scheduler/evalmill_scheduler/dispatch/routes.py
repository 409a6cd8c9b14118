"""Which endpoint each of a sweep's models is reached through."""

from collections.abc import Sequence

from evalmill.errors import InputError
from evalmill.settings import Terms
from evalmill.sweepfile.records import Cell, SweepSetup
from evalmill_scheduler.protocol.endpoints import Endpoints
from evalmill_scheduler.protocol.messages import Route

# By cell id, then by the label of a helper model, or "" for the cell's own.
Routes = dict[int, dict[str, Route]]

# A sweep of the first release goes on with the requests that its server has taken so far.
_TERMS_OF_0_1 = Terms("vllm", left_out=("stream",))


def routes_of(
    cells: Sequence[Cell], setup: SweepSetup, endpoints: Endpoints
) -> tuple[Routes, dict[int, str]]:
    """With them, why a cell cannot reach a model, if the operator has removed an endpoint."""
    routes: Routes = {cell.id: {} for cell in cells}
    faults: dict[int, str] = {}
    for cell in cells:
        assert cell.model is not None
        for label, server in setup.servers[cell.id].items():
            try:
                name = endpoints.find(server.ref).name
            except InputError as error:
                name, faults[cell.id] = "", str(error)
            model, terms = cell.helpers.get(label, cell.model), server.terms or _TERMS_OF_0_1
            routes[cell.id][label] = Route(model, name, server.served, terms)
    return routes, faults
