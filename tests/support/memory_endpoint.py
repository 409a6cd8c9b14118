"""A worker's real request path, with its model servers and its Redis in memory."""

import asyncio
import itertools
from functools import partial
from types import SimpleNamespace

from evalmill.model.address import parse_address
from evalmill.model.faults import TransportFault
from evalmill.model.listing import Listing, ServedModel
from evalmill.model.refusals import fault_for
from evalmill.reply import Reply
from evalmill.settings import ModelSettings
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import HeartbeatReply, Route
from evalmill_workers.endpoints.client import EndpointClient
from evalmill_workers.endpoints.clock import clock
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.endpoints.replicas import Replicas
from evalmill_workers.metrics import WorkerMetrics
from evalmill_workers.runs.held_run import HeldRun

ROUTE = Route(ModelSettings(name="m"), "gpu", "weights")
_NO_SUCH_MODEL = b'{"message": "The model `m` does not exist."}'


class Server:
    """A replica that answers with `statuses` in turn, and then with the last for ever.

    A reply takes `seconds`, and its text is the replica's name. `asked` has each request's time.
    """

    def __init__(self, name, *statuses, seconds=1.0, listing_seconds=0.01, headers=None):
        self.name, self.url = name, f"http://{name}.invalid/v1"
        self.statuses, self.headers = list(statuses or [200]), headers or {}
        self.seconds, self.listing_seconds = seconds, listing_seconds
        self.up, self.listed, self.asked = True, [ServedModel("m", root="weights")], []

    async def models(self):
        await asyncio.sleep(self.listing_seconds)
        self._connect()
        return Listing(self.listed, whole=True)

    async def ask(self, settings, prompt, seed, terms, begun):
        self._connect()
        self.asked.append(clock())
        assert len(self.asked) < 500, "it is asked without end"
        status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
        await asyncio.sleep(self.seconds if status == 200 else 0.001)
        if status == 200:
            return Reply(self.name)
        body = _NO_SUCH_MODEL if status == 404 else b""
        raise fault_for(status, self.headers, body, parse_address(self.url))

    def _connect(self):
        if not self.up:
            raise TransportFault(f"Nothing listens at {self.url}.", "connection")


class Scheduler:
    """The heartbeats and the outbox in one. The test clears an event to hold either up."""

    reply = HeartbeatReply(1)

    def __init__(self):
        self.answers, self.records = asyncio.Event(), asyncio.Event()
        self.answers.set()
        self.records.set()
        self.confirmed, self.recorded = self.answers.wait, self.records.wait

    @property
    def in_touch(self):
        return self.answers.is_set()


def _on_the_loops_clock(redis, source):
    assert "redis.call('TIME')" in source
    script = redis.register_script(source.replace("redis.call('TIME')", "{ARGV[#ARGV], 0}"))

    async def call(keys, arguments):
        await asyncio.sleep(0.001)
        return script(keys, [*arguments, 1e6 + clock()])

    return call


class MemoryEndpoint:
    """Make it inside the test's loop. `pushbacks` counts those that the limiter reported.

    With a real `redis`, the limiter's own script runs there, on the loop's clock.
    """

    def __init__(self, *servers, redis=None, worker="w", **limits):
        by_url = {server.url: server for server in servers}
        endpoint = Endpoint("gpu", tuple(by_url), **limits)
        self.scheduler, self.pushbacks, self._tokens = Scheduler(), 0, itertools.count()
        script = partial(_on_the_loops_clock, redis) if redis else lambda _: self._grant
        redis = SimpleNamespace(register_script=script)
        self.limiter = Limiter(redis, Broker("redis://unused"), worker, endpoint, self.scheduler)
        self.replicas = Replicas(endpoint, connect=lambda url, *_, **__: by_url[url])
        self.client = EndpointClient(
            self.limiter, self.replicas, self.scheduler, self.scheduler, WorkerMetrics()
        )
        loops = (self.limiter.keep_forever(), self.replicas.watch(lambda: True))
        self._loops = [asyncio.create_task(each) for each in loops]

    async def _grant(self, keys, arguments):
        """The limiter's script, for one worker and a limit that never backs off."""
        _, held, wanted, _, _, pushbacks, _, most, *_ = arguments
        self.pushbacks += pushbacks
        return (granted := min(wanted, most - held)), -1, most, held + granted

    def start(self, sweep="a", budgeted=False, seed=None, put_off=(), charges=()):
        """A run that asks once. Its `task` ends with the reply."""
        token = next(self._tokens)
        ticket = SimpleNamespace(sweep=sweep, run="r", token=token, entries=(), budgeted=budgeted)
        ticket.id, ticket.put_off, seed = "d", put_off, token if seed is None else seed
        ticket.charges = charges
        run = HeldRun(ticket, self.scheduler)
        run.task = asyncio.create_task(self.client.ask(run, ROUTE, "prompt", seed))
        return run

    async def ask(self):
        return await self.start().task
