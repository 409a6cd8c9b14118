"""`evalmill scheduler` and `evalmill worker`."""

import logging
import signal
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Annotated

import typer

from evalmill_cli.commands import options
from evalmill_cli.signals import on_stop

log = logging.getLogger(__name__)

_REDIS = "redis://localhost:6379/0"

Allowed = Annotated[
    list[str] | None,
    typer.Option(
        envvar="EVALMILL_ALLOW_REQUIREMENTS",
        metavar="REQUIREMENT",
        help="A package that benchmarks may require: pandas, or pandas==2.2.3. May be repeated.",
    ),
]


def scheduler(
    endpoints: Annotated[
        Path,
        typer.Option(envvar="EVALMILL_ENDPOINTS", help="The model servers that sweeps may use."),
    ],
    data: Annotated[
        Path, typer.Option(envvar="EVALMILL_DATA", help="The folder of the sweep files.")
    ] = Path("sweeps"),
    redis: options.ClusterRedis = _REDIS,
    host: Annotated[
        str,
        typer.Option(envvar="EVALMILL_HOST", help="Any but loopback needs EVALMILL_TOKEN."),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="EVALMILL_PORT", min=0, max=65535, help="The API's port.")
    ] = 8642,
    lease_seconds: options.Lease = 10,
    allow_requirement: Allowed = None,
    namespace: options.Namespace = "evalmill",
    log_level: options.Logging = options.LogLevel.info,
) -> None:
    """Take sweeps over HTTP, hand their runs to workers, and keep the results."""
    from evalmill_cli.checks.redis_check import wait_for_redis
    from evalmill_scheduler.http.access import Tokens
    from evalmill_scheduler.http.service import serve
    from evalmill_scheduler.logs import log_to_stderr
    from evalmill_scheduler.protocol.allowance import Allowance
    from evalmill_scheduler.protocol.broker import Broker
    from evalmill_scheduler.protocol.endpoints import read_endpoints

    broker, registered = Broker(redis, namespace), read_endpoints(endpoints)
    allowance = Allowance(allow_requirement or ())
    tokens = Tokens.from_environment()
    log_to_stderr(log_level)
    wait_for_redis(broker, log.warning)
    stop = threading.Event()
    with on_stop(stop.set):
        reloads = SimpleQueue[None]()
        # In a terminal the signal means that the terminal was closed.
        if not sys.stderr.isatty():
            signal.signal(signal.SIGHUP, lambda *_: reloads.put(None))
        address = host, port
        serve(broker, registered, data, address, tokens, lease_seconds, allowance, stop, reloads)


def worker(
    redis: options.ClusterRedis = _REDIS,
    runs: Annotated[
        int,
        typer.Option(
            envvar="EVALMILL_RUNS", min=1, max=4096, help="Runs held at once. Most only wait."
        ),
    ] = 512,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = options.SandboxChoice.auto,
    runtime: options.Runtime = None,
    unsafe_no_sandbox: options.Unsafe = False,
    allow_requirement: Allowed = None,
    drain_seconds: Annotated[
        float,
        typer.Option(
            envvar="EVALMILL_DRAIN_SECONDS",
            min=0,
            help="How long SIGTERM waits for the replies on their way.",
        ),
    ] = 120,
    metrics: Annotated[bool, typer.Option(help="Serve metrics for Prometheus.")] = True,
    metrics_host: Annotated[
        str, typer.Option(envvar="EVALMILL_METRICS_HOST", help="Where the metrics listen.")
    ] = "127.0.0.1",
    metrics_port: Annotated[
        int,
        typer.Option(envvar="EVALMILL_METRICS_PORT", min=0, max=65535, help="0 is any free port."),
    ] = 0,
    advertise: Annotated[
        str | None,
        typer.Option(
            envvar="EVALMILL_ADVERTISE",
            help="HOST:PORT at which Prometheus finds the metrics.",
            show_default="where they listen",
        ),
    ] = None,
    celery_monitoring: Annotated[
        bool,
        typer.Option(
            envvar="EVALMILL_CELERY_MONITORING", help="Show up in `celery inspect` and Flower."
        ),
    ] = False,
    namespace: options.Namespace = "evalmill",
    log_level: options.Logging = options.LogLevel.info,
) -> None:
    """Take runs from the cluster: ask the model, and run its code in sandboxes here."""
    import asyncio

    from evalmill_cli.checks.redis_check import wait_for_redis
    from evalmill_scheduler.logs import log_to_stderr
    from evalmill_scheduler.protocol.allowance import Allowance
    from evalmill_scheduler.protocol.broker import Broker
    from evalmill_workers.worker import WorkerOptions, work

    broker = Broker(redis, namespace)
    chosen = WorkerOptions(
        runs=runs,
        slots=jobs,
        sandbox=options.sandbox_kind(sandbox, unsafe_no_sandbox),
        runtime=runtime,
        drain_seconds=drain_seconds,
        metrics_host=metrics_host,
        metrics_port=metrics_port if metrics else None,
        advertise=advertise,
        celery_monitoring=celery_monitoring,
        allowance=Allowance(allow_requirement or ()),
    )
    log_to_stderr(log_level)
    wait_for_redis(broker, log.warning, monitored=celery_monitoring)
    asyncio.run(work(broker, chosen, on_stop))
