"""`evalmill doctor`"""

from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from evalmill.wording import plain
from evalmill_cli.commands.options import AsJson, Runtime, SandboxChoice, SandboxKind
from evalmill_cli.terminal import print_json, stdout

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def doctor(
    sweep: Annotated[
        Path | None,
        typer.Argument(
            metavar="SWEEP.toml", help="Also check this sweep, its benchmarks and its models."
        ),
    ] = None,
    redis: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="EVALMILL_REDIS_URL",
            help="Check this Redis instead of starting a private one.",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            envvar="EVALMILL_NAMESPACE", help="Check the Redis user's rights to this one."
        ),
    ] = None,
    prepare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Build this language or environment now, and run a program in it. Repeatable.",
        ),
    ] = None,
    sandbox: SandboxKind = SandboxChoice.auto,
    runtime: Runtime = None,
    as_json: AsJson = False,
) -> None:
    """Check Redis, sandbox, environments, datasets and model servers, and say how to fix each."""
    from evalmill_cli.checks import environments
    from evalmill_cli.checks.doctor import inspect_setup
    from evalmill_scheduler.spec import read_submission

    submission = read_submission(sweep) if sweep else None
    names = dict.fromkeys(map(environments.checked_name, prepare or ()))
    checks = (environments.prepare(name, sandbox.value, runtime) for name in names)
    rest = inspect_setup(submission, redis, sandbox.value, runtime, namespace)
    findings = []
    for finding in chain(checks, rest if submission or not names else ()):
        findings.append(finding)
        if not as_json:
            stdout.print(f"{finding.status:9}", style=_STYLES[finding.status], end="")
            stdout.print(plain(f"{finding.check:8} {finding.detail}"), soft_wrap=True)
    failed = {finding.check for finding in findings if finding.status == "failed"}
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(finding) for finding in findings]})
    if failed:
        raise typer.Exit(2 if "sweep" in failed else 1)
