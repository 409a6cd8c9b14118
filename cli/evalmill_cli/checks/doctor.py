"""Everything that `evalmill doctor` looks at. One check's failure does not stop the others."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from evalmill.benchmarks import load_benchmark
from evalmill.benchmarks.loading import (
    Options,
    installed_benchmarks,
    installed_name,
    needs_language,
)
from evalmill.errors import EvalmillError
from evalmill.settings import GradingSettings
from evalmill.testkinds.room import require_room, starts_processes
from evalmill.wording import counted
from evalmill_cli.checks.datasets import named_benchmark
from evalmill_cli.checks.environments import inspect_environments, try_a_program
from evalmill_cli.checks.finding import Finding
from evalmill_cli.checks.redis_check import inspect_redis
from evalmill_cli.checks.servers import inspect_servers, name_at_its_url
from evalmill_cli.processes.private_redis import private_redis, redis_program
from evalmill_cli.terminal import say
from evalmill_sandbox import Sandbox, open_sandbox
from evalmill_sandbox.boxes import host
from evalmill_sandbox.environments import environment_names
from evalmill_sandbox.errors import SandboxError
from evalmill_sandbox.opening import Kind
from evalmill_sandbox.runner.wire import MOST_THREADS
from evalmill_scheduler.spec import Submission, Sweep, resolve
from evalmill_scheduler.spec.tables import parse_tables


def inspect_setup(
    submission: Submission | None,
    redis_url: str | None,
    sandbox: Kind,
    runtime: str | None,
    namespace: str | None = None,
) -> Iterator[Finding]:
    yield inspect_redis(redis_url, namespace) if redis_url else _inspect_private_redis()
    yield (works := asyncio.run(_inspect_sandbox(sandbox, runtime)))

    def limits(sweep: Sweep | None) -> list[Finding]:
        return asyncio.run(_inspect_limits(sandbox, runtime, sweep)) if works.status == "ok" else []

    if submission is None:
        yield from limits(None)
        yield from _inspect_machine()
    else:
        yield from _inspect_sweep(submission, limits)


def _inspect_private_redis() -> Finding:
    try:
        with private_redis(Path(tempfile.gettempdir())) as url:
            finding = inspect_redis(url)
    except (EvalmillError, OSError) as error:
        return Finding("redis", "failed", str(error))
    if finding.status != "ok":
        return finding
    return Finding("redis", "ok", f"a private one starts, from {redis_program()}")


async def _inspect_sandbox(kind: Kind, runtime: str | None) -> Finding:
    try:
        async with open_sandbox(kind, slots=1, runtime=runtime, notify=say) as sandbox:
            verdict = await try_a_program(sandbox)
    except (SandboxError, EvalmillError, OSError) as error:
        return Finding("sandbox", "failed", str(error))
    if not verdict.passed:
        return Finding(
            "sandbox",
            "failed",
            f"the {sandbox.kind} sandbox failed a correct program ({verdict.reason}). "
            "Check that memory and disk space are free, or choose another with --sandbox.",
        )
    return Finding("sandbox", "ok", f"a program ran in the {sandbox.kind} sandbox")


async def _inspect_limits(kind: Kind, runtime: str | None, sweep: Sweep | None) -> list[Finding]:
    """Only what is amiss, with the sweep's limits or else with the defaults."""
    cells = sweep.cells if sweep else ()
    needs = {(cell.grading, starts_processes(cell.problems, cell.grading)) for cell in cells}
    needs = needs or {(GradingSettings(), False)}
    try:
        async with open_sandbox(kind, slots=1, runtime=runtime) as sandbox:
            for settings, tree in needs:
                await require_room(sandbox, settings, tree)
            risks = [] if sweep else await _risk_to_trees(sandbox)
    except (SandboxError, OSError) as error:
        return [Finding("sandbox", "failed", str(error))]
    if sandbox.kind != "docker":
        risks += _risks_here(max(settings.memory_mb for settings, _ in needs), bool(sweep))
    return [Finding("sandbox", "warning", risk) for risk in risks]


async def _risk_to_trees(sandbox: Sandbox) -> list[str]:
    try:
        await require_room(sandbox, GradingSettings(), tree=True)
    except SandboxError as error:
        return [f"scripts and suites cannot be graded. {error}"]
    return []


def _risks_here(memory_mb: int, threads_too: bool) -> Iterator[str]:
    """What only a program that goes near its limits would meet."""
    if (most := host.memory_bytes() >> 20) < memory_mb:
        yield (
            f"the host has {most} MB of memory, and a program may take {memory_mb} MB. One that "
            "needs more than there is cannot be graded. Give the host more, or lower memory_mb."
        )
    if threads_too and (shortfall := host.process_shortfall(MOST_THREADS)):
        yield f"a program that starts many threads cannot be graded. {shortfall}"


def _inspect_machine() -> Iterator[Finding]:
    yield from inspect_environments(environment_names())
    yield from map(_inspect_dataset, installed_benchmarks())
    yield Finding("model", "skipped", "a sweep names the servers: evalmill doctor SWEEP.toml")


def _inspect_dataset(name: str, options: Options = None) -> Finding:
    try:
        if (named := named_benchmark(name, options)).state == "download":
            return Finding(
                "dataset",
                "skipped",
                f"{name} is downloaded on first use. Without a network, set {named.variable} "
                "to the path of a copy.",
            )
        if needs_language(name) and "language" not in (options or {}):
            return Finding(
                "dataset", "skipped", f"{name} is checked with a sweep that names a language."
            )
        size = len(load_benchmark(name, options=options).problems)
        return Finding("dataset", "ok", f"{name}, {counted(size, 'problem')}")
    except EvalmillError as error:
        return Finding("dataset", "failed", str(error))


def _inspect_sweep(
    submission: Submission, limits: Callable[[Sweep], list[Finding]]
) -> Iterator[Finding]:
    unchecked = Finding("model", "skipped", "not checked until the fault above is fixed")
    try:
        submission = submission.named(name_at_its_url)
    except EvalmillError as error:
        yield Finding("model", "failed", str(error))
        return
    tables = parse_tables(submission.sweep).benchmarks
    named = [(name, table.options) for table in tables if (name := installed_name(table.name))]
    datasets = [_inspect_dataset(*each) for each in named]
    yield from datasets
    if any(finding.status == "failed" for finding in datasets):
        yield unchecked
        return
    all_here = all(finding.status == "ok" for finding in datasets)
    try:
        sweep = resolve(submission if all_here else _on_starter(submission))
    except EvalmillError as error:
        yield Finding("sweep", "failed", str(error))
        yield unchecked
        return
    if all_here:
        yield from _describe(sweep, {name for name, _ in named})
        needed = {cell.benchmark.environment for cell in sweep.cells}
    else:
        yield Finding("sweep", "skipped", "its problems are not checked until they are all here")
        # Until then, an environment is known by the name of its language or its benchmark.
        told = {
            t.environment or t.options.get("language") or installed_name(t.name) for t in tables
        }
        needed = {name for name in environment_names() if name in told}
    yield from inspect_environments(sorted(needed))
    yield from limits(sweep)
    yield from inspect_servers(sweep, generate=True)


def _on_starter(submission: Submission) -> Submission:
    """The same models and harnesses, so that they can be checked with nothing downloaded."""
    rest = {
        key: value for key, value in submission.sweep.items() if key not in ("problems", "language")
    }
    return Submission(sweep=rest | {"benchmark": "starter"})


def _describe(sweep: Sweep, named: set[str]) -> Iterator[Finding]:
    sizes = {cell.benchmark.name: len(cell.benchmark.problems) for cell in sweep.cells}
    for name, size in sizes.items():
        if name not in named:
            yield Finding("dataset", "ok", f"{name}, {counted(size, 'problem')}")
    size_text = f"{counted(len(sweep.cells), 'cell')}, {counted(sweep.runs, 'run')}"
    yield Finding("sweep", "ok", f"{sweep.name}: {size_text}")
    yield from (Finding("sweep", "warning", warning) for warning in sweep.warnings)
