"""The soak's network: proxies on loopback, at which one process at a time can be cut off."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self, cast

import psutil

from tests.support.cluster import free_port

_HOST = "127.0.0.1"


@dataclass(eq=False)
class Cut:
    """A `silent` one holds back all that is sent, both ways, and any other resets connections."""

    pid: int
    silent: bool
    met: set["_Link"] = field(default_factory=set)

    def ports(self) -> set[int]:
        with suppress(psutil.Error):
            return {each.laddr.port for each in psutil.Process(self.pid).net_connections("tcp4")}
        return set()


class Gate:
    """Passes connections to `port` on to `target`.

    After a silent cut, what was held back arrives, as TCP would send it again. For a connection
    that its client has given up, it does so only if the gate `delivers_late`.
    """

    def __init__(self, target: int, delivers_late: bool) -> None:
        self.port, self.target, self.delivers_late = free_port(), target, delivers_late
        self.links: set[_Link] = set()
        self.cuts: list[Cut] = []

    async def open(self) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _Link(self).client, _HOST, self.port, backlog=4096
        )

    async def close(self) -> int:
        self._server.close()
        return len([link.reset() for link in list(self.links)])

    async def begin(self, cut: Cut) -> None:
        self.cuts.append(cut)
        ports = cut.ports()
        for link in [each for each in self.links if each.port in ports]:
            link.sever(cut)

    async def end(self, cut: Cut) -> None:
        self.cuts.remove(cut)
        for link in [each for each in self.links if each.cut is cut]:
            link.mend()


class _End(asyncio.Protocol):
    """One socket of a link. `unsent` is what it has received and the other has not yet sent."""

    def __init__(self, link: "_Link") -> None:
        self.link, self.unsent, self.lost = link, bytearray(), False
        self.transport: asyncio.Transport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.link.accept() if self is self.link.client else self.link.flow()

    def data_received(self, data: bytes) -> None:
        self.unsent += data
        self.link.flow()

    def connection_lost(self, error: Exception | None) -> None:
        self.lost = True
        self.link.flow()


class _Link:
    """One connection through a gate. `port` is the client's, which tells whose it is."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self.client, self._server = gate, _End(self), _End(self)
        self.cut: Cut | None = None
        self.port = 0
        self._dialling: asyncio.Task[None] | None = None

    def accept(self) -> None:
        assert self.client.transport
        self.port = (self.client.transport.get_extra_info("peername") or ("", 0))[1]
        self._gate.links.add(self)
        if cut := next((each for each in self._gate.cuts if self.port in each.ports()), None):
            self.sever(cut)
        else:
            self.flow()

    def sever(self, cut: Cut) -> None:
        self.cut = cut
        if not cut.silent:
            cut.met.add(self)
            self.reset()

    def mend(self) -> None:
        """A connection that was both begun and given up in the silence never reached the server."""
        self.cut = None
        if self.client.lost and not (self._gate.delivers_late and self._dialling):
            self.reset()
        else:
            self.flow()

    def reset(self) -> None:
        self._gate.links.discard(self)
        if self._dialling:
            self._dialling.cancel()
        for end in (self.client, self._server):
            if end.transport:
                end.transport.abort()

    def flow(self) -> None:
        if self not in self._gate.links:
            self.reset()
        elif self.cut:
            if self.client.unsent or self._server.unsent:
                self.cut.met.add(self)
        elif self._dialling is None:
            self._dialling = asyncio.create_task(self._dial())
        elif self._server.transport:
            _pass_on(self.client, self._server)
            _pass_on(self._server, self.client)
            if self.client.lost and self._server.lost:
                self._gate.links.discard(self)

    async def _dial(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            await loop.create_connection(lambda: self._server, _HOST, self._gate.target)
        except OSError:
            self.reset()


def _pass_on(source: _End, sink: _End) -> None:
    assert sink.transport
    data, source.unsent = source.unsent, bytearray()
    if data and not sink.transport.is_closing():
        sink.transport.write(data)
    if source.lost:
        sink.transport.close()


class Network:
    """The gates, on a thread of their own."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._gates: list[Gate] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        for gate in self._gates:
            self._call(gate.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def gate(self, target: int, *, delivers_late: bool = False) -> Gate:
        self._gates.append(gate := Gate(target, delivers_late))
        self._call(gate.open())
        return gate

    @contextmanager
    def closed(self, gates: Sequence[Gate]) -> Iterator[int]:
        """Nothing listens there for a while. Yields how many connections that broke."""
        yield sum(self._call(gate.close()) for gate in gates)
        for gate in gates:
            self._call(gate.open())

    @contextmanager
    def cut(self, pid: int, gates: Sequence[Gate], *, silent: bool) -> Iterator[Cut]:
        cut = Cut(pid, silent)
        for gate in gates:
            self._call(gate.begin(cut))
        yield cut
        for gate in gates:
            self._call(gate.end(cut))

    def _call(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
