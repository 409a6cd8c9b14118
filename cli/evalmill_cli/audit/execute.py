"""`check`, from the request to what it prints."""

import asyncio
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from evalmill.benchmarks import Benchmark, load_benchmark
from evalmill.grading import Grader
from evalmill.settings import GradingSettings
from evalmill.testkinds import kind_and_language
from evalmill.wording import clip, counted, plain
from evalmill_cli.audit.faults import Fault, faults_of
from evalmill_cli.audit.understood import Understood
from evalmill_cli.output.progress import progress
from evalmill_cli.signals import interruptible
from evalmill_cli.terminal import print_json, say, stdout, warn
from evalmill_sandbox.opening import Kind, open_sandbox

# More than one, since a reference may only be waiting.
_LANES_PER_SLOT = 3
_LONGEST_REASON = 800


@dataclass(frozen=True)
class CheckRequest:
    benchmark: str
    options: Mapping[str, str]
    settings: GradingSettings
    as_json: bool
    jobs: int | None
    sandbox: Kind
    runtime: str | None


def run(request: CheckRequest) -> bool:
    """Whether every problem is sound."""
    with interruptible("The check was not finished."):
        benchmark = load_benchmark(request.benchmark, options=request.options, notify=say)
        for problem in benchmark.problems:
            kind_and_language(problem)
        understood = Understood.of(benchmark, request.settings.rules)
        if not request.as_json:
            stdout.print(plain(understood.text()), soft_wrap=True)
        for note in filter(None, (*benchmark.notes, understood.without_reference())):
            warn(note)
        faults = asyncio.run(_find_faults(request, benchmark))
    if request.as_json:
        print_json({"ok": not faults, **asdict(understood), "faults": list(map(asdict, faults))})
    else:
        _print_faults(faults, understood.problems)
    return not faults


async def _find_faults(request: CheckRequest, benchmark: Benchmark) -> list[Fault]:
    waiting = iter(benchmark.problems)
    found: dict[str, list[Fault]] = {}
    async with open_sandbox(
        request.sandbox,
        slots=request.jobs,
        runtime=request.runtime,
        notify=say,
        environment=benchmark.environment,
    ) as sandbox:
        grader = Grader(sandbox, request.settings)
        with progress(len(benchmark.problems), "checked", "sound") as on_done:

            async def lane() -> None:
                for problem in waiting:
                    found[problem.task_id] = await faults_of(grader, problem)
                    on_done(not found[problem.task_id])

            try:
                async with asyncio.TaskGroup() as lanes:
                    for _ in range(sandbox.slots * _LANES_PER_SLOT):
                        lanes.create_task(lane())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
    return [fault for problem in benchmark.problems for fault in found[problem.task_id]]


def _print_faults(faults: Sequence[Fault], problems: int) -> None:
    for each in faults:
        stdout.print(plain(f"{each.task_id}: {each.fault}"), style="bold red", soft_wrap=True)
        reason = textwrap.indent(clip(each.reason, _LONGEST_REASON), "  ")
        stdout.print(plain(reason), soft_wrap=True)
    among = counted(problems, "problem")
    if not faults:
        stdout.print(f"No fault found in {among}.", style="green")
        return
    kinds = Counter(each.fault for each in faults)
    listed = ", ".join(f"{kind} {count:,}" for kind, count in kinds.items())
    faulty = len({each.task_id for each in faults})
    stdout.print(f"\nFaults in {faulty:,} of {among}: {listed}.", soft_wrap=True)
