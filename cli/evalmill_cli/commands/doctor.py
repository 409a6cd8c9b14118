"""`evalmill doctor`"""

from dataclasses import asdict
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
    sandbox: SandboxKind = SandboxChoice.auto,
    runtime: Runtime = None,
    as_json: AsJson = False,
) -> None:
    """Check Redis, the sandbox, the datasets and the model servers, and say how to fix each."""
    from evalmill_cli.checks.doctor import inspect_setup
    from evalmill_scheduler.spec import read_submission

    submission = read_submission(sweep) if sweep else None
    findings = []
    for finding in inspect_setup(submission, redis, sandbox.value, runtime, namespace):
        findings.append(finding)
        if not as_json:
            stdout.print(f"{finding.status:9}", style=_STYLES[finding.status], end="")
            stdout.print(plain(f"{finding.check:9}{finding.detail}"), soft_wrap=True)
    failed = {finding.check for finding in findings if finding.status == "failed"}
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(finding) for finding in findings]})
    if failed:
        raise typer.Exit(2 if "sweep" in failed else 1)
