"""`evalmill run` and `evalmill rerun`."""

from pathlib import Path
from typing import Annotated

import typer

from evalmill.errors import InputError
from evalmill.wording import counted
from evalmill_cli.commands import options
from evalmill_cli.commands.sweep_flags import SweepFlags, with_sweep_flags
from evalmill_cli.terminal import print_json, say

Redis = Annotated[
    str | None,
    typer.Option(envvar="EVALMILL_REDIS_URL", help="A Redis to use.", show_default="a private one"),
]
Concurrency = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=2048,
        help="Requests at once to each model server.",
        show_default="256; 32 for a hosted API, and 8 for llama.cpp or Ollama",
    ),
]
EndpointsFile = Annotated[
    Path | None, typer.Option(help="Take the servers and their limits from an endpoints file.")
]
MetricsPort = Annotated[
    int | None,
    typer.Option(
        min=1, max=65534, help="Serve the scheduler's metrics here, and the worker's on the next."
    ),
]


@with_sweep_flags
def run(
    flags: SweepFlags,
    sweep: options.SweepToml = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The sweep file to write, or to resume.",
            show_default="SWEEP.db, or MODEL-step-N.db",
        ),
    ] = None,
    as_json: options.AsJson = False,
    dry_run: options.DryRun = False,
    rules: options.SweepRules = None,
    option: options.BenchmarkOptions = None,
    concurrency: Concurrency = None,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = options.SandboxChoice.auto,
    runtime: options.Runtime = None,
    unsafe_no_sandbox: options.Unsafe = False,
    redis: Redis = None,
    endpoints: EndpointsFile = None,
    metrics_port: MetricsPort = None,
    lease_seconds: options.Lease = 10,
    new: Annotated[
        bool, typer.Option("--new", help="Start afresh. An earlier file is kept as SWEEP.1.db.")
    ] = False,
    track: options.Track = None,
    url: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run a sweep on this machine, and print the result. The same command again resumes."""
    from evalmill_cli.cluster import local_sweep
    from evalmill_cli.cluster.one_machine import LocalOptions
    from evalmill_cli.tracking.sending import checked

    if url is not None:
        raise InputError(
            "--url is a cluster's scheduler, and `run` needs none. Give the model server's "
            "address in --model-url."
        )
    kind = options.sandbox_kind(sandbox, unsafe_no_sandbox)
    machine = LocalOptions(
        redis, endpoints, concurrency, kind, runtime, jobs, metrics_port, lease_seconds
    )
    changes = (rules and rules.value, options.benchmark_options(option))
    local_sweep.run(
        sweep,
        *changes,
        out,
        machine,
        dry_run=dry_run,
        as_json=as_json,
        new=new,
        overrides=flags.overrides(),
        trackers=checked(track),
    )


def rerun(
    sweep: Annotated[
        str,
        typer.Argument(
            metavar="ID|FILE",
            help="A sweep's id or name, or a sweep file here.",
            show_default=False,
        ),
    ],
    shard: Annotated[
        list[int] | None, typer.Option(help="Only this shard. May be repeated.", show_default="all")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Follow it to the end.")] = False,
    as_json: options.AsJson = False,
    url: options.Url = None,
    concurrency: Concurrency = None,
    jobs: options.Jobs = None,
    sandbox: options.SandboxKind = options.SandboxChoice.auto,
    runtime: options.Runtime = None,
    unsafe_no_sandbox: options.Unsafe = False,
    redis: Redis = None,
    endpoints: EndpointsFile = None,
) -> None:
    """Make the failed runs again, from their checkpoints. A file is rerun here, as by `run`."""
    if sweep.endswith((".db", ".toml")) or "/" in sweep or Path(sweep).is_file():
        from evalmill_cli.cluster import local_sweep
        from evalmill_cli.cluster.one_machine import LocalOptions

        kind = options.sandbox_kind(sandbox, unsafe_no_sandbox)
        machine = LocalOptions(redis, endpoints, concurrency, kind, runtime, jobs)
        local_sweep.rerun(Path(sweep), shard or (), machine, as_json=as_json)
        return

    from evalmill_cli.cluster.remote import follow
    from evalmill_scheduler.client import Client

    with Client(url) as client:
        answer = client.rerun(sweep, shard or ())
        if as_json and not watch:
            print_json(answer.model_dump())
            return
        say(f"Rerunning {counted(answer.runs, 'failed run')}.")
        if client.status(answer.id).state == "paused":
            say(f"The sweep is paused: `evalmill resume {answer.id}` starts them.")
        if watch:
            follow(client, answer.id, as_json=as_json)
