"""`evalmill benchmarks` and `evalmill check`."""

from dataclasses import asdict
from typing import Annotated

import typer

from evalmill.wording import plain
from evalmill_cli.commands import options
from evalmill_cli.terminal import print_json, stdout


def benchmarks(as_json: options.AsJson = False) -> None:
    """List the named benchmarks, their options, and whether they are here. Downloads nothing."""
    from evalmill_cli.checks.datasets import named_benchmarks

    listed = named_benchmarks()
    if as_json:
        print_json({"benchmarks": list(map(asdict, listed))})
        return
    width = max(len(each.name) for each in listed) + 2
    for each in listed:
        stdout.print(plain(f"{each.name:{width}}"), style="bold", end="")
        stdout.print(plain(f"{each.state:10}{each.summary}"), soft_wrap=True)
        for line in each.details():
            stdout.print(plain(" " * (width + 10) + line), style="dim", soft_wrap=True)
    stdout.print("\nA file of your own works in place of a name: evalmill check FILE")


def check(
    benchmark: Annotated[
        str,
        typer.Argument(
            help="A name that `evalmill benchmarks` lists, or a file.", show_default=False
        ),
    ],
    option: options.BenchmarkOptions = None,
    language: options.Language = None,
    rules: Annotated[
        options.Rules, typer.Option(help=options.RULES_HELP, case_sensitive=False)
    ] = options.Rules.authors,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
    sandbox: options.SandboxKind = options.SandboxChoice.auto,
    runtime: options.Runtime = None,
    unsafe: options.Unsafe = False,
) -> None:
    """Show how a benchmark is read, and name the problems whose tests cannot be trusted."""
    from evalmill.settings import GradingSettings
    from evalmill_cli.audit.execute import CheckRequest, run

    chosen = options.benchmark_options(option, language)
    what = (benchmark, chosen, GradingSettings(rules=rules.value))
    if not run(CheckRequest(*what, as_json, jobs, options.sandbox_kind(sandbox, unsafe), runtime)):
        raise typer.Exit(1)
