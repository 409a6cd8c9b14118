"""One server of an endpoint: whether it is up, and what it has loaded."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalmill.model.bodies import short_text
from evalmill.model.dialects import DIALECTS
from evalmill.model.faults import RequestRefused, TransportFault
from evalmill.model.listing import Listing
from evalmill.model.server import ModelServer
from evalmill_scheduler.protocol.messages import Route
from evalmill_scheduler.protocol.served import loaded_as
from evalmill_workers.endpoints.clock import clock
from evalmill_workers.endpoints.standing import Standing

# A server that restarts while it is idle breaks no request, so it is asked again what it serves.
IDLE_SECONDS = 1.0
_PROBE_SECONDS = 10.0


def _weights_key(route: Route) -> tuple[tuple[str, str], str] | None:
    path = DIALECTS[route.terms.dialect].weights_route
    return (
        (path, route.settings.name) if path and route.terms.listed and route.terms.weights else None
    )


class Replica:
    """One server of an endpoint. `models` is None while it is down, and `fault` says why.

    Unless it `lists` its models, asking for the list only shows whether it is up.
    """

    def __init__(self, server: ModelServer, on_news: Callable[[], None]) -> None:
        self.server, self._on_news = server, on_news
        self.models: Listing | None = None
        self.lists = self._expected = False
        # By route beside the API and model: what that said of the weights, if anything.
        self._weights: dict[tuple[tuple[str, str], str], str | None] = {}
        self.fault: TransportFault | RequestRefused | None = None
        self.standing = Standing()
        # Its requests, and those of them whose reply has begun.
        self.in_flight = self.writing = 0
        self.heard = self.probed = self.pushed_back = self.down_since = -math.inf
        self._doubts = self._cleared = 0
        self._probe: asyncio.Task[None] | None = None

    def doubt(self) -> None:
        """After a fault it may be another process, with another model."""
        self._doubts += 1

    @property
    def is_known(self) -> bool:
        recent = self.in_flight or clock() - self.heard < IDLE_SECONDS
        recent = recent or (not self.lists and self.models is not None)
        return bool(recent) and self._doubts == self._cleared

    @property
    def trouble(self) -> str:
        return str(self.fault or "") or (self.standing.why if self.standing.out else "")

    @property
    def gets_through(self) -> bool:
        """Replies that began earlier show nothing once it refuses or fails all new requests."""
        is_full = self.standing.failed_at - self.pushed_back < IDLE_SECONDS
        shut = self.standing.refuses or (self.standing.failed_a_trial and not is_full)
        return bool(self.writing) and not shut

    def serves(self, route: Route) -> bool:
        if self.models is None or not route.terms.listed:
            return self.models is not None
        is_listed = loaded_as(route.settings.name, self.models) == route.served
        return is_listed and self.other_weights(route) is None

    def expect(self, route: Route) -> None:
        """From now on, a probe also finds out what this route needs."""
        if not self._expected:
            self.doubt()
        self.lists, self._expected = route.terms.listed, True
        if (key := _weights_key(route)) and key not in self._weights:
            self._weights[key] = None
            self.doubt()

    def other_weights(self, route: Route) -> str | None:
        told = self._weights.get(key) if (key := _weights_key(route)) else None
        return None if told in route.terms.weights else told

    @contextmanager
    def asked(self) -> Iterator[Callable[[], None]]:
        """Around a request. Yields what to call when its reply begins."""
        standing, writes, sent = self.standing, False, clock()
        trial = standing.out and not standing.on_trial

        def begun() -> None:
            nonlocal writes, trial
            writes, self.writing = True, self.writing + 1
            if trial:
                trial = False
                standing.began_trial()
                self._on_news()

        self.in_flight += 1
        standing.on_trial |= trial
        try:
            yield begun
            standing.answered(sent)
        finally:
            self.in_flight, self.writing = self.in_flight - 1, self.writing - writes
            self.heard = clock()
            if trial:
                standing.on_trial = False
                self._on_news()

    def probe(self) -> None:
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._list_models())

    async def _list_models(self) -> None:
        doubts, began, was_up = self._doubts, clock(), self.fault is None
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
        if was_up:
            self.down_since = self.heard
        self._on_news()

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
        await self.server.aclose()
