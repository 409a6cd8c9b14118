"""`evalmill grade`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evalmill_cli.commands import options


def _setting(*names: str, help: str, default: str | bool = False, **more: Any) -> Any:
    panel = "Grading (a sweep file keeps its own values unless these are given)"
    return typer.Option(*names, help=help, show_default=default, rich_help_panel=panel, **more)


def grade(
    samples: Annotated[
        Path,
        typer.Argument(
            help="A file of samples, a folder of EvalPlus or MultiPL-E, a sweep file, or the "
            "replies of lm-evaluation-harness, bigcode-evaluation-harness, Inspect or a batch API.",
            show_default=False,
        ),
    ],
    benchmark: Annotated[
        list[str] | None,
        typer.Option(
            help="A name that `evalmill benchmarks` lists, or a file. May be repeated.",
            show_default="told by the task ids",
        ),
    ] = None,
    option: options.BenchmarkOptions = None,
    language: options.Language = None,
    select: Annotated[
        list[str] | None,
        typer.Option(
            help="Also score the sample that a selector picks for each problem: base-tests, "
            "agreement, a plugin's name, or a TOML table with options. May be repeated.",
            metavar="SELECTOR",
            show_default=False,
        ),
    ] = None,
    verdicts: Annotated[
        Path | None, typer.Option(help="Write a JSON line for each sample, in the input's order.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a new sweep file, which `report` reads.")
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            help="The model's name in reports.",
            show_default="the model that the file records, or the file's name",
        ),
    ] = None,
    step: Annotated[
        int | None, typer.Option(min=0, max=2**63 - 1, help="The model's training step.")
    ] = None,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Leave out samples of unknown problems.")
    ] = False,
    sandbox: options.SandboxKind = options.SandboxChoice.auto,
    runtime: options.Runtime = None,
    unsafe: options.Unsafe = False,
    rules: Annotated[
        options.Rules | None,
        _setting(help=options.RULES_HELP, default="authors", case_sensitive=False),
    ] = None,
    as_is: Annotated[
        bool | None, _setting("--as-is/--no-as-is", help="Do not look for the code in a reply.")
    ] = None,
    with_prompt: Annotated[
        bool | None,
        _setting(
            "--with-prompt/--no-with-prompt",
            help="Put the prompt's imports and helpers before each solution.",
        ),
    ] = None,
    thinking: Annotated[
        bool | None,
        _setting(
            "--thinking/--no-thinking",
            help="Replies start inside their thinking, so one that never ends it is no answer.",
        ),
    ] = None,
    min_test_seconds: Annotated[
        float | None, _setting(help="The least CPU time that a test is allowed.", default="1")
    ] = None,
    reference_factor: Annotated[
        float | None, _setting(help="A test may take this many times the reference.", default="4")
    ] = None,
    task_seconds: Annotated[
        float | None,
        _setting(
            help="CPU time for all of a sample's tests, or twice the reference's if that is more.",
            default="60",
        ),
    ] = None,
    memory_mb: Annotated[int | None, _setting(help="A sample's memory.", default="4096")] = None,
    fresh: Annotated[
        bool | None, _setting("--fresh/--no-fresh", help="A new container for each sample.")
    ] = None,
) -> None:
    """Grade samples made anywhere, or a sweep's replies again, and print pass@k."""
    from evalmill_cli.formats.naming import checked_label
    from evalmill_cli.grade.execute import run
    from evalmill_cli.grade.request import GradeRequest

    settings = {
        "rules": rules and rules.value,
        "as_is": as_is,
        "with_prompt": with_prompt,
        "min_test_seconds": min_test_seconds,
        "reference_factor": reference_factor,
        "task_seconds": task_seconds,
        "memory_mb": memory_mb,
        "fresh": fresh,
    }
    given = {key: value for key, value in settings.items() if value is not None}
    kind = options.sandbox_kind(sandbox, unsafe)
    inputs = (samples, benchmark or (), options.benchmark_options(option, language), skip_unknown)
    named = None if label is None else checked_label(label)
    outputs = (verdicts, out, as_json)
    chosen = select or ()
    run(GradeRequest(*inputs, *outputs, jobs, kind, runtime, given, thinking, named, step, chosen))
