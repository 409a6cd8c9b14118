"""Asking, before any work, whether the host leaves room for what the limits promise."""

from collections.abc import Iterable

from evalmill.benchmarks.problem import Problem
from evalmill.settings import GradingSettings
from evalmill.testkinds.kind import collect
from evalmill_sandbox import Sandbox
from evalmill_sandbox.job import Job


def starts_processes(problems: Iterable[Problem], settings: GradingSettings) -> bool:
    return any(
        problem.kind == "suite"
        or (
            problem.kind == "stdio"
            and "faked_streams" not in {*problem.options, *problem.options.get(settings.rules, ())}
        )
        for problem in problems
    )


async def require_room(sandbox: Sandbox, settings: GradingSettings, tree: bool) -> None:
    """Raises the `SandboxError` that the first program would get. `tree`: it may start others."""
    job = Job("", memory_mb=settings.memory_mb, total_seconds=settings.task_seconds, tree=tree)
    await collect(sandbox.run, job)
