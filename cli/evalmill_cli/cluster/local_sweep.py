"""`run`, and `rerun` on a file: the checks, the work, and the report."""

import asyncio
import os
import shlex
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import typer

from evalmill.analysis.leaderboard import read_scores
from evalmill.errors import EvalmillError, InputError
from evalmill.files.lock import exclusive
from evalmill.settings import ServerRef
from evalmill.sweepfile import rows
from evalmill.sweepfile.faults import SweepDiskFull
from evalmill.sweepfile.records import Cell, SweepSetup
from evalmill.sweepfile.writer import SweepWriter
from evalmill.testkinds.room import require_room, starts_processes
from evalmill.wording import counted
from evalmill_cli.checks.redis_check import inspect_redis
from evalmill_cli.checks.servers import check_servers
from evalmill_cli.cluster.display import exit_status, failure_lines, obstacle_lines, receipt_page
from evalmill_cli.cluster.one_machine import LocalOptions, local_scheduler
from evalmill_cli.output.reports import print_report
from evalmill_cli.signals import interruptible
from evalmill_cli.terminal import print_json, say, stderr, stdout, warn
from evalmill_cli.tracking.sending import track
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT
from evalmill_sandbox.opening import Sandboxes
from evalmill_scheduler.dispatch.file_faults import HOW_TO_RESTORE
from evalmill_scheduler.dispatch.live_sweep import LiveSweep
from evalmill_scheduler.dispatch.planning import write_plan
from evalmill_scheduler.dispatch.servers import check_weights, find_servers, served_name
from evalmill_scheduler.dispatch.statuses import status_of
from evalmill_scheduler.http.data_folder import receipt_for, sweep_id
from evalmill_scheduler.protocol.endpoints import Endpoint, Endpoints, read_endpoints
from evalmill_scheduler.protocol.served import probe
from evalmill_scheduler.spec import Override, PlannedCell, read_submission, resolve
from evalmill_scheduler.spec.unnamed import file_stem

# They have few slots, and a request queued past them would only wait.
_CONCURRENCY = {"llama.cpp": 8, "ollama": 8}
# A new account's rate limit is low, and refused requests count against it.
_HOSTED_CONCURRENCY = 32
_GRADED_AGAIN = "The sandbox or the rules have changed, so its stored replies are graded again."
_FOR_NEW = "This is its stored result. New weights need another --step or --revision, or --new."
_AFTER_DAMAGE = "With the file or a backup in its place, the same command goes on from there."
_KEPT = "What is done is kept, and the same command goes on from here."


def run(
    toml: Path | None,
    rules: str | None,
    options: Mapping[str, object],
    out: Path | None,
    machine: LocalOptions,
    *,
    dry_run: bool,
    as_json: bool,
    new: bool,
    overrides: Sequence[Override] = (),
    trackers: Sequence[str] = (),
) -> None:
    with interruptible(_KEPT.replace("command", "command without --new") if new else _KEPT):
        submission = read_submission(toml, rules, options, overrides).named(
            lambda model: served_name(model.server, _endpoints([model.server], machine))
        )
        try:
            sweep = resolve(submission, notify=say)
        except InputError as error:
            raise InputError(f"{toml}: {error}" if toml and not overrides else error) from None
        for warning in sweep.warnings:
            warn(warning)
        if dry_run:
            receipt = receipt_for(sweep, sweep_id(sweep.name), new=True, dry_run=True)
            if as_json:
                print_json(receipt.model_dump(mode="json"))
            else:
                stdout.print(receipt_page(receipt))
            return
        file = out or Path(f"{toml.stem if toml else file_stem(submission.sweep)}.db")
        with _only_writer(file):
            if machine.endpoints is None:
                check_servers(sweep)
            refs = (ref for cell in sweep.cells for ref in cell.servers.values())
            endpoints = _endpoints(refs, machine)
            met = find_servers(sweep, endpoints, *(() if new else _stored(file)))
            for warning in met.warnings:
                warn(warning)
            environments = {cell.benchmark.environment for cell in sweep.cells}
            sandbox = _check_machine(machine, environments, sweep.cells)
            if new and file.exists():
                say(f"The earlier sweep is kept as {_set_aside(file)}.")
            write_plan(file, submission, sweep, met.servers)
            _work(file, endpoints, machine, sandbox, as_json, lambda live: None, trackers)


def rerun(file: Path, shards: Collection[int], machine: LocalOptions, *, as_json: bool) -> None:
    def begin(live: LiveSweep) -> None:
        say(f"Rerunning {counted(live.rerun(shards), 'failed run')}.")
        if live.info.state == "paused":
            live.resume(live.setup.budget)

    with interruptible(_KEPT), _only_writer(file):
        writer = SweepWriter(file)
        try:
            if (setup := writer.setup()) is None:
                raise InputError(f"{file} holds graded samples, and has no runs to make again.")
            with writer.transaction():
                writer.release_all()
            cells = rows.get_cells(writer.db)
        finally:
            writer.rest()
        refs = [server.ref for its in setup.servers.values() for server in its.values()]
        endpoints = _endpoints(refs, machine)
        check_weights(cells, setup, endpoints)
        environments = {cell.environment for cell in cells}
        _work(file, endpoints, machine, _check_machine(machine, environments), as_json, begin)


def _work(
    file: Path,
    endpoints: Endpoints,
    machine: LocalOptions,
    sandbox: tuple[str, dict[str, str]],
    as_json: bool,
    begin: Callable[[LiveSweep], None],
    trackers: Sequence[str] = (),
) -> None:
    kind, fingerprints = sandbox
    with local_scheduler(file, endpoints, machine) as local:
        live = local.scheduler.add(sweep_id(file.stem), file)
        begin(live)
        if live.info.state == "finished" and live.progress.stops and not live.progress.failed:
            say(f"Nothing to do: [stop] has ended {file}. Remove [stop] to complete it.")
        elif live.info.state == "finished" and not live.progress.failed:
            say(f"Nothing to do: {file} has all {counted(live.progress.total, 'run')}. {_FOR_NEW}")
        elif live.running and live.progress.done:
            say(f"{file} has {live.progress.done:,} of the {live.progress.total:,} runs already.")
        if live.running:
            told, live.takes_any_sandbox = len(live.info.notes), True
            live.grade_with(fingerprints)
            if len(live.info.notes) > told:
                say(_GRADED_AGAIN)
        if not local.drive(live, kind):
            raise KeyboardInterrupt
        status = status_of(local.scheduler, live)

    if live.damaged:
        why = status.obstacles[0].detail.removesuffix(HOW_TO_RESTORE)
        raise EvalmillError(f"The sweep stopped. {why}{_AFTER_DAMAGE}")
    print_report(file, as_json=as_json)
    again = shlex.join(["evalmill", "rerun", str(file)])
    for line in (*failure_lines(status, again), *obstacle_lines(status)):
        stderr.print(line, soft_wrap=True)
    track(trackers, lambda: read_scores(file), [str(file)])
    raise typer.Exit(exit_status(status))


def _stored(file: Path) -> tuple[list[Cell], SweepSetup | None]:
    if not file.exists():
        return [], None
    writer = SweepWriter(file)
    try:
        return rows.get_cells(writer.db), writer.setup()
    finally:
        writer.rest()


def _set_aside(file: Path) -> Path:
    """The new sweep takes the name, so that the same command without --new goes on with it."""
    _stored(file)
    file = file.resolve() if file.is_symlink() else file
    names = (file.with_name(f"{file.stem}.{number}{file.suffix}") for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{file}{ending}").rename(f"{aside}{ending}")
    return aside


def _endpoints(refs: Iterable[ServerRef], machine: LocalOptions) -> Endpoints:
    if machine.endpoints is not None:
        if machine.concurrency is not None:
            raise InputError("With --endpoints, set max_concurrent there instead of --concurrency.")
        return read_endpoints(machine.endpoints)
    own: dict[ServerRef, Endpoint] = {}
    for ref in dict.fromkeys(refs):
        if ref.url is None:
            raise InputError(f"The sweep names the endpoint {ref.endpoint}. Give --endpoints FILE.")
        name = f"{urlsplit(ref.url).netloc}{f'-{len(own) + 1}' if own else ''}"
        endpoint = Endpoint(name, (ref.url,), ref.read_key(), dialect=ref.dialect)
        if machine.concurrency:
            endpoint = replace(endpoint, max_concurrent=machine.concurrency)
        elif few := _CONCURRENCY.get((listing := probe(endpoint)).dialect.name):
            endpoint = replace(endpoint, max_concurrent=few)
        elif listing.dialect.hosted:
            endpoint = replace(endpoint, max_concurrent=_HOSTED_CONCURRENCY)
        own[ref] = endpoint
    return Endpoints((), own)


def _check_machine(
    machine: LocalOptions, needed: set[str], cells: Iterable[PlannedCell] = ()
) -> tuple[str, dict[str, str]]:
    """The kind of sandbox, and its fingerprints. Environments are built here, in plain sight."""

    async def look() -> tuple[str, dict[str, str]]:
        async with Sandboxes(machine.sandbox, 1, machine.runtime, say) as sandboxes:
            names = (DEFAULT_ENVIRONMENT, *sorted(needed))
            fingerprints = {name: (await sandboxes.get(name)).fingerprint for name in names}
            needs = {(c.grading, starts_processes(c.problems, c.grading)) for c in cells}
            for settings, tree in needs:
                await require_room(await sandboxes.get(DEFAULT_ENVIRONMENT), settings, tree)
            return sandboxes.kind, fingerprints

    if machine.redis:
        inspect_redis(machine.redis).enforce()
    return asyncio.run(look())


@contextmanager
def _only_writer(file: Path) -> Iterator[None]:
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file, such as sweep.db.")
    real = file.resolve()
    busy = f"Another evalmill is writing {file}. Wait for it, or choose another --out."
    with exclusive(real.with_name(f".{real.name}.lock"), busy=busy):
        try:
            yield
        except SweepDiskFull:
            raise
        except sqlite3.DatabaseError as error:
            raise EvalmillError(
                f"Cannot use {file}: {error}. Check its permissions and the free space."
            ) from None
