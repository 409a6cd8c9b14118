"""All of evalmill's use of Celery: the scheduler sends tasks, and a worker takes them."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from celery import Celery
from kombu.connection import Connection
from kombu.exceptions import KombuError
from kombu.transport.redis import Channel

from evalmill_scheduler.protocol.broker import REDIS_FAULTS, SOCKET_SECONDS, Broker

QUEUE_FAULTS = (*REDIS_FAULTS, KombuError)
_RUN_TASK = "evalmill.run"


class TaskSender:
    """The scheduler's end of the queue. `keys` matches what Celery itself keeps in Redis."""

    def __init__(self, broker: Broker) -> None:
        self.keys = f"_kombu.binding*.{broker.queue}*"
        self._app = _app(broker)
        self._producer: Any = None

    def send(self, queue: str, dispatches: Iterable[str]) -> None:
        if self._producer is None:
            self._producer = self._app.amqp.Producer(self._app.connection_for_write())
            self._producer.connection.ensure_connection(max_retries=0)
        with self._producer.batch():
            for each in dispatches:
                self._app.send_task(
                    _RUN_TASK, (each,), queue=queue, producer=self._producer, ignore_result=True
                )

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.connection.release()


class TaskConsumer:
    """A Celery worker with a thread for each run, which waits while the event loop drives it.

    Celery keeps global state, so a process has one of these, once. With `monitored` it answers
    `celery inspect`, and sends the events that Flower shows.
    """

    def __init__(
        self,
        broker: Broker,
        name: str,
        threads: int,
        take: Callable[[str], Coroutine[Any, Any, None]],
        monitored: bool,
    ) -> None:
        loop, app, self._queues = asyncio.get_running_loop(), _app(broker), {broker.queue}
        app.conf.update(worker_enable_remote_control=monitored, worker_send_task_events=monitored)
        # The pool's threads look tasks up in the default app.
        app.set_default()
        app.amqp.Connection = _connecting_to(broker, _WorkerConnection)

        def run(dispatch: str) -> None:
            with suppress(CancelledError):
                asyncio.run_coroutine_threadsafe(take(dispatch), loop).result()

        app.task(name=_RUN_TASK, shared=False)(run)
        self._controller = app.WorkController(
            hostname=f"evalmill@{name}",
            pool_cls="threads",
            concurrency=threads,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=not monitored,
        )
        self.thread = threading.Thread(target=self._controller.start, name="celery", daemon=True)
        self.thread.start()

    def take_from(self, queues: set[str]) -> None:
        """Take messages from these queues and no others. Returns at once."""
        consumer, known = self._controller.consumer, self._controller.app.amqp.queues
        changed, self._queues = queues ^ self._queues, queues
        for queue in changed:
            # A connection that is made anew reads `known`, and may have dropped the call below.
            known.select_add(queue) if queue in queues else known.deselect(queue)
            consumer.call_soon(self._follow, queue)

    def _follow(self, queue: str) -> None:
        """On Celery's thread, which makes such calls in any order."""
        consumer = self._controller.consumer
        (consumer.add_task_queue if queue in self._queues else consumer.cancel_task_queue)(queue)

    def stop(self) -> None:
        self.take_from(set())


class _WorkerConnection(Connection):
    """Kombu's connection, changed in the two ways for which Celery has no setting."""

    def ensure_connection(self, *given: Any, **named: Any) -> Any:
        # Its pauses would grow to half a minute, and workers would idle with Redis back.
        pauses = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 2}
        return super().ensure_connection(*given, **pauses | named)  # type: ignore[no-untyped-call]

    def channel(self) -> Any:
        # Leases bring runs back. A closing channel would too, or else dump them into a file.
        channel = super().channel()  # type: ignore[no-untyped-call]
        channel.do_restore = False
        return channel


def _app(broker: Broker) -> Any:
    app = Celery("evalmill", set_as_current=False, fixups=[])
    app.amqp.Connection = _connecting_to(broker, Connection)
    # Celery only logs this URL.
    place = broker.address
    shown = f"redis+socket://{quote(place)}" if "path" in broker.settings else f"redis://{place}"
    app.conf.update(
        broker_read_url=shown,
        broker_write_url=shown,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_transport_options={
            # Leases bring a lost run back in seconds; Celery's own way would take an hour.
            "ack_emulation": False,
            "priority_steps": [0],
            "health_check_interval": SOCKET_SECONDS,
        },
        accept_content=["json"],
        task_serializer="json",
        task_default_queue=broker.queue,
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_disable_rate_limits=True,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def _connecting_to(broker: Broker, base: type[Connection]) -> type[Connection]:
    """Connects as our own clients do. Kombu reads a URL its own way, and drops most options."""
    keepalive = {} if "path" in broker.settings else {"socket_keepalive": True}
    settings: dict[str, Any] = broker.client_options | keepalive | broker.settings

    class SameChannel(Channel):
        connection_class = settings.get("connection_class", Channel.connection_class)

        def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
            own = super()._connparams(asynchronous)  # type: ignore[no-untyped-call]
            kept = {name: own[name] for name in ("db", "health_check_interval")}
            return kept | settings | {"connection_class": own["connection_class"]}

    class SameConnection(base):  # type: ignore[misc, valid-type]
        def create_transport(self) -> Any:
            transport = super().create_transport()
            transport.Channel = SameChannel
            return transport

    return SameConnection
