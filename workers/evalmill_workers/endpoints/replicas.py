"""Which of an endpoint's replicas are up, and what each has loaded."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Callable

from evalmill.errors import EvalmillError
from evalmill.model.bodies import short_text
from evalmill.model.dialects import DIALECTS
from evalmill.model.faults import RequestRefused, TransportFault
from evalmill.model.listing import Listing
from evalmill.model.server import ModelServer
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import Route
from evalmill_scheduler.protocol.served import loaded_as
from evalmill_workers.faults import ModelChanged, ServerDown

log = logging.getLogger(__name__)

# A server that restarts while it is idle breaks no request, so it is asked again what it serves.
_IDLE_SECONDS = 1.0
_PROBE_SECONDS = 10.0


def clock() -> float:
    """The event loop's, so that a loop with a clock of its own drives the whole request path."""
    return asyncio.get_running_loop().time()


def _weights_key(route: Route) -> tuple[tuple[str, str], str] | None:
    path = DIALECTS[route.terms.dialect].weights_route
    return (
        (path, route.settings.name) if path and route.terms.listed and route.terms.weights else None
    )


class Replica:
    """One server of an endpoint. `models` is None while it is down, and `fault` says why.

    Unless it `lists` its models, asking for the list only shows whether it is up.
    """

    def __init__(self, server: ModelServer, on_probed: Callable[[], None]) -> None:
        self.server, self._on_probed = server, on_probed
        self.models: Listing | None = None
        self.lists = True
        # By route beside the API and model: what that said of the weights, if anything.
        self._weights: dict[tuple[tuple[str, str], str], str | None] = {}
        self.fault: TransportFault | RequestRefused | None = None
        self.in_flight = 0
        self.heard = self.probed = -math.inf
        self._doubts = self._cleared = 0
        self._probe: asyncio.Task[None] | None = None

    def doubt(self) -> None:
        """After a fault it may be another process, with another model."""
        self._doubts += 1

    @property
    def is_known(self) -> bool:
        recent = self.in_flight or clock() - self.heard < _IDLE_SECONDS
        recent = recent or (not self.lists and self.models is not None)
        return bool(recent) and self._doubts == self._cleared

    def serves(self, route: Route) -> bool:
        if self.models is None or not route.terms.listed:
            return self.models is not None
        is_listed = loaded_as(route.settings.name, self.models) == route.served
        return is_listed and self.other_weights(route) is None

    def expect(self, route: Route) -> None:
        """From now on, a probe also finds out what this route needs."""
        self.lists = route.terms.listed
        if (key := _weights_key(route)) and key not in self._weights:
            self._weights[key] = None
            self.doubt()

    def other_weights(self, route: Route) -> str | None:
        told = self._weights.get(key) if (key := _weights_key(route)) else None
        return None if told in route.terms.weights else told

    def probe(self) -> None:
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._list_models())

    async def _list_models(self) -> None:
        doubts, began = self._doubts, clock()
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                models = await self.server.models()
                for key in list(self._weights):
                    self._weights[key] = short_text(await self.server.about(*key))
                self.models, self.fault = models, None
        except TimeoutError:
            silent = f"The model server at {self.server.url} does not answer."
            self.models, self.fault = None, TransportFault(silent, "timeout")
        except (TransportFault, RequestRefused) as fault:
            cause = fault.cause if isinstance(fault, TransportFault) else "refused"
            if not self.lists and cause != "connection":
                self.models, self.fault = Listing(), None
            elif not (cause == "rate_limited" and self.models):
                self.models, self.fault = None, fault
        self.heard, self.probed, self._cleared = clock(), began, doubts
        self._on_probed()

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
        await self.server.aclose()


class Replicas:
    """The servers of an endpoint, as this worker has found them."""

    def __init__(
        self, endpoint: Endpoint, connect: Callable[..., ModelServer] = ModelServer
    ) -> None:
        self._endpoint, dialect = endpoint, endpoint.dialect
        limits = {"timeout": endpoint.timeout_seconds, "silence": endpoint.silence_seconds}
        servers = (connect(url, endpoint.key, dialect=dialect, **limits) for url in endpoint.urls)
        self._all = [Replica(server, self._note_health) for server in servers]
        self._down_since: float | None = None
        self._looked = asyncio.Event()

    @property
    def outage(self) -> str:
        return "" if self._down_since is None else str(self._all[0].fault or "")

    def ready(self, route: Route, faults: Counter[Replica]) -> Replica | None:
        """The least busy that serves the weights, of those that failed the request least."""
        fit = (each for each in self._all if each.is_known and each.serves(route))
        return min(fit, key=lambda each: (faults[each], each.in_flight), default=None)

    async def wait_for(self, route: Route, faults: Counter[Replica]) -> None:
        """Return once a replica is ready. Raises if none will be, on news from after this call."""
        asked = clock()
        for replica in self._all:
            replica.expect(route)
        while True:
            # Not awaited one by one: a replica that hangs must not hold up the others.
            unknown = [each for each in self._all if not each.is_known and each.fault is None]
            for replica in unknown:
                replica.probe()
            if best := self.ready(route, faults):
                # One that failed the request gets it again only once the others were heard.
                if all(faults[each] >= faults[best] or each.probed >= asked for each in unknown):
                    return
            elif not unknown and (reason := self._hopeless(route)):
                stale = [each for each in self._all if each.probed < asked]
                if not stale:
                    raise reason
                for replica in stale:
                    replica.probe()
            await self._looked.wait()

    def _hopeless(self, route: Route) -> EvalmillError | None:
        name, limit = route.settings.name, self._endpoint.outage_seconds
        if up := [each.models for each in self._all if each.models is not None]:
            now = loaded_as(name, up[0]) or ", ".join(model.name for model in up[0].models[:3])
            was = route.served
            if now == was:
                was = route.terms.weights[0]
                now = next(filter(None, (each.other_weights(route) for each in self._all)), "")
            return ModelChanged(
                f"The endpoint {self._endpoint.name} served {was}, and now serves "
                f"{now or 'nothing'}. Put the first model back, then resume the sweep."
            )
        fault = self._all[0].fault
        if all(isinstance(each.fault, RequestRefused) for each in self._all):
            assert isinstance(fault, RequestRefused)
            return RequestRefused(str(fault), fault.status)
        if self._down_since is not None and clock() - self._down_since > limit:
            return ServerDown(f"The endpoint was down for more than {limit:g} s. {fault}")
        return None

    def _note_health(self) -> None:
        down = all(each.fault is not None for each in self._all)
        about = {"endpoint": self._endpoint.name}
        if down and self._down_since is None:
            self._down_since = clock()
            log.warning("a model server is down: %s", self.outage, extra=about)
        elif not down and self._down_since is not None:
            self._down_since = None
            log.info("a model server is back", extra=about)
        looked, self._looked = self._looked, asyncio.Event()
        looked.set()

    async def watch_forever(self) -> None:
        """Ask the replicas that are down until they are back."""
        while True:
            await asyncio.sleep(_IDLE_SECONDS / 2)
            for replica in self._all:
                if replica.fault is not None:
                    replica.probe()

    async def close(self) -> None:
        for replica in self._all:
            await replica.close()
