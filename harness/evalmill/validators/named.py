"""The built-in validators as a sweep names them. pyproject.toml registers each."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from pydantic import Field, JsonValue

from evalmill.errors import InputError
from evalmill.languages import PYTHON, language_named
from evalmill.loop.context import Validator
from evalmill.loop.scope import Scope
from evalmill.plugins.toolbox import Toolbox
from evalmill.settings import Part
from evalmill.validators import combinators, static
from evalmill.validators import schema as schemas
from evalmill.validators.combinators import BuiltInValidator, Cost
from evalmill.validators.examples import find_examples
from evalmill.validators.judges import Judge
from evalmill.validators.program import compiled, no_code, of_code, require_python
from evalmill.validators.sandboxed import check_defined, check_examples
from evalmill.validators.scripts import runnable
from evalmill.verdict import Severity, Verdict

_Members = Annotated[list[Part], Field(min_length=1, max_length=32)]
_INSTEAD = 'Name "compiles" or "judge" instead.'


def base_tests(toolbox: Toolbox) -> Validator:
    return _in_sandbox(toolbox, toolbox.check_base)


def hidden_tests(toolbox: Toolbox) -> Validator:
    """The base tests and the plus tests. A score that these have steered is not comparable."""
    if (check := toolbox._built_in.check_hidden) is None:
        raise InputError("A plugin may use hidden-tests only where the harness itself names it.")
    return _in_sandbox(toolbox, check)


def prompt_examples(toolbox: Toolbox) -> Validator:
    """Where a prompt has no example, the code must still load and define its function."""
    require_python(toolbox.language, "The validator prompt-examples", _INSTEAD)
    if not (toolbox.entry_point and toolbox._built_in.can_be_imported):
        return runs(toolbox)

    async def check(code: str) -> Verdict:
        examples = find_examples(toolbox.prompt, toolbox.entry_point)
        return await check_examples(toolbox.check_cases, code, toolbox.entry_point, examples)

    return _in_sandbox(toolbox, check)


def compiles(toolbox: Toolbox) -> Validator:
    """It uses none of the benchmark's tests, and runs nothing."""
    if toolbox.language == PYTHON:
        return of_code(compiled, Cost.PARSE, toolbox.code_in)
    # Cheaper than the checks that build the program and then run it.
    return _in_sandbox(toolbox, toolbox._built_in.check_build, Cost.LINT)


def python_syntax(toolbox: Toolbox) -> Validator:
    """`syntax`, which is another name for `compiles`."""
    return compiles(toolbox)


def lint(
    toolbox: Toolbox, select: list[str] | None = None, ignore: list[str] | None = None
) -> Validator:
    require_python(toolbox.language, "The validator lint", _INSTEAD)
    check = static.ruff_check(static.DEFAULT_RULES if select is None else select, ignore or ())
    return of_code(check, Cost.LINT, toolbox.code_in)


def type_check(toolbox: Toolbox, strict: bool = False) -> Validator:
    require_python(toolbox.language, "The validator types", _INSTEAD)
    return of_code(static.mypy_check(strict), Cost.TYPES, toolbox.code_in)


def runs(toolbox: Toolbox) -> Validator:
    if toolbox.language != PYTHON or not toolbox._built_in.can_be_imported:
        return compiles(toolbox)
    return of_code(lambda code, scope: toolbox.run_script(code), Cost.SANDBOX, toolbox.code_in)


def given_tests(toolbox: Toolbox, code: str | dict[str, str]) -> Validator:
    """One script for every problem, or a script for each task id. The others only have to run."""
    fix = 'Add the tests to the benchmark, and name "base-tests".'
    require_python(toolbox.language, "The validator tests", fix)
    if not toolbox.task_id:
        # The sweep is being checked, so every script is.
        for each in [code] if isinstance(code, str) else code.values() or [""]:
            runnable(each, "candidate")
    tests = code if isinstance(code, str) else code.get(toolbox.task_id)
    if tests is None:
        return runs(toolbox)
    script, name = runnable(tests, "candidate"), toolbox.entry_point
    if not name:
        return _in_sandbox(toolbox, lambda program: toolbox.run_script(program, script))

    async def check(program: str) -> Verdict:
        loaded = await check_defined(toolbox.check_cases, program, name)
        if not loaded.passed:
            return loaded
        return await toolbox.run_script(f"{program}\n\ncandidate = {name}\n", script)

    return _in_sandbox(toolbox, check)


def json_schema(toolbox: Toolbox, schema: dict[str, JsonValue] | None = None) -> Validator:
    return schemas.linear_json_schema(schema)


def judge(
    toolbox: Toolbox,
    rubric: str,
    model: str | None = None,
    fail_on: Severity = "major",
    retries: int = 2,
) -> Validator:
    """It sees the problem and the code that would be graded, without the author's prose."""
    if model is None and toolbox.continues:
        raise InputError("A base model cannot judge. Give the judge a chat `model`.")
    agent = toolbox.agent if model is None else toolbox.model(model)
    if toolbox._built_in.judge is not None:
        agent = toolbox._built_in.judge(model or "")
    judgement = Judge(agent, rubric, fail_on, retries)

    async def work(output: str, scope: Scope) -> Verdict:
        if not (code := await toolbox.code_in(output)).strip():
            return no_code(language_named(toolbox.language).title)
        return await judgement(toolbox.prompt.strip(), code, scope)

    return BuiltInValidator(work, Cost.MODEL)


def all_of(toolbox: Toolbox, validators: _Members) -> Validator:
    return combinators.all_of(*map(toolbox.validator, validators))


def any_of(toolbox: Toolbox, validators: _Members) -> Validator:
    return combinators.any_of(*map(toolbox.validator, validators))


def vote(toolbox: Toolbox, validators: _Members, needed: int | None = None) -> Validator:
    return combinators.vote(*map(toolbox.validator, validators), needed=needed)


def _in_sandbox(
    toolbox: Toolbox, check: Callable[[str], Awaitable[Verdict]], cost: Cost = Cost.SANDBOX
) -> Validator:
    async def work(output: str, scope: Scope) -> Verdict:
        return await check(await toolbox.code_in(output))

    return BuiltInValidator(work, cost)
