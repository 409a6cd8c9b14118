"""The toolbox of one problem, from a grader."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from evalmill.benchmarks.problem import Problem
from evalmill.execution import Execution
from evalmill.grading import Grader
from evalmill.model.asking import is_prose
from evalmill.plugins.toolbox import BuiltInTools, Toolbox, no_model
from evalmill.testkinds import packed_inputs
from evalmill.validators.program import require_python
from evalmill.validators.sandboxed import can_be_imported, has_base_inputs
from evalmill.verdict import Verdict

Work = Callable[..., Awaitable[Any]]


def _directly(work: Work, *given: Any, **named: Any) -> Awaitable[Any]:
    return work(*given, **named)


async def _unnoted(tests: str) -> None:
    return None


def toolbox_of(
    problem: Problem,
    grader: Grader,
    *,
    continues: bool,
    hidden: bool = False,
    guard: Work = _directly,
    note_use: Callable[[str], Awaitable[None]] = _unnoted,
) -> Toolbox:
    """It has no models yet, and the plus tests only if `hidden`.

    `guard` makes each call to the sandbox. `note_use` hears of each use of the benchmark's tests.
    """
    visible = problem.visible

    def using(tests: str, work: Work) -> Work:
        async def noted(*given: Any, **named: Any) -> Any:
            if tests == "hidden" or visible.has_base:
                await note_use(tests)
            return await guard(work, *given, **named)

        return noted

    def in_python(name: str, work: Work) -> Work:
        async def checked(*given: Any, **named: Any) -> Any:
            fix = "The plugin can look at `toolbox.language`, and use run_inputs or check_base."
            require_python(visible.language, f"The toolbox's {name}", fix)
            return await guard(work, *given, **named)

        return checked

    async def check_build(code: str) -> Verdict:
        verdict: Verdict = await guard(grader.check_build, visible, code)
        return verdict

    async def run_inputs(
        code: str, inputs: Sequence[Any] | None = None, **how: bool
    ) -> list[Execution]:
        if inputs is not None:
            # Ahead of the guard, which would blame the benchmark for what the plugin gave.
            packed_inputs(visible, inputs)
        elif has_base_inputs(visible):
            await note_use("inputs")
        runs: list[Execution] = await guard(grader.run_inputs, visible, code, inputs, **how)
        return runs

    async def trace_base(code: str, verdict: Verdict) -> Execution | None:
        run: Execution | None = await guard(grader.trace_base, visible, code, verdict)
        if run is not None:
            await note_use("base")
        return run

    check_hidden = using("hidden", partial(grader.check_hidden, problem)) if hidden else None
    return Toolbox(
        task_id=visible.task_id,
        prompt=visible.prompt,
        entry_point=visible.entry_point,
        agent=no_model,
        model=no_model,
        find_code=partial(grader.find_code, visible, continues=continues),
        check_base=using("base", partial(grader.check, visible)),
        check_cases=in_python("check_cases", grader.check_cases),
        run_script=in_python("run_script", grader.run_script),
        run_inputs=run_inputs,
        trace_base=trace_base,
        continues=continues,
        kind=visible.kind,
        language=visible.language,
        _built_in=BuiltInTools(
            check_hidden, None, can_be_imported(visible), is_prose(visible), check_build
        ),
    )
