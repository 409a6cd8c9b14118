"""A sweep's parts in a language other than Python: each works, or is refused before any run."""

import json
from dataclasses import replace
from unittest.mock import AsyncMock, Mock

import pytest

from evalmill import Verdict
from evalmill.assembly import build_harness
from evalmill.benchmarks import Problem
from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.languages.quoting import quotable
from evalmill.problem_toolbox import toolbox_of
from evalmill.reply import Reply
from evalmill.settings import HarnessSettings
from tests.support.agents import Says

SUITE = Problem("T/0", "int f() {\n", "f", "", "[]", "hidden", kind="suite", language="cpp")
SCRIPT = replace(SUITE, entry_point="", kind="stdio", base_inputs=json.dumps([["1", "1"]]))
BROKEN, RIGHT = "int f() { return x; }", "int f() { return 1; }"
ERROR = "line 1: 'x' was not declared"


def build(problem, code):
    assert not problem.has_plus
    return Verdict(True) if code == RIGHT else Verdict(False, "compile_error", ERROR)


def tools(problem=SUITE, agent=None, continues=False):
    """Its grader can only build, and run a program that prints its own text."""
    grader = Mock(
        check_build=AsyncMock(side_effect=build),
        run_inputs=AsyncMock(side_effect=lambda _, code, __: [Execution(output=code)]),
    )
    made = toolbox_of(problem, grader, continues=continues, note_use=pytest.fail)
    return replace(made, find_code=str.strip, agent=agent, plain_model=lambda label="": agent)


async def prompts(task="TASK", problem=SUITE, continues=False, **harness):
    agent = Says(BROKEN, RIGHT)
    settings = HarnessSettings(validators=["compiles"], max_attempts=2, **harness)
    await build_harness(settings, tools(problem, agent, continues)).run(task)
    assert len(agent.prompts) > 1
    return agent.prompts[1:]


@pytest.mark.parametrize("name", ["compiles", "syntax", "runs"])
async def test_the_compiler_judges_with_none_of_the_tests(name):
    validator = tools().validator(name)
    assert await validator(BROKEN) == Verdict(False, "compile_error", ERROR)
    assert (await validator(RIGHT)).passed


async def test_in_python_it_is_the_syntax_check():
    validator = tools(replace(SUITE, language="python")).validator("compiles")
    assert (await validator(RIGHT)).kind == "syntax_error"
    assert (await validator("x = 1")).passed


@pytest.mark.parametrize("repair", ["feedback", "reflection"])
async def test_a_fence_has_the_languages_name(repair):
    for prompt in await prompts(repair=repair):
        assert f"```cpp\n{BROKEN}\n```" in prompt and ERROR in prompt
        assert "python" not in prompt.lower()


async def test_a_repair_is_routed_by_the_compilers_verdict():
    route = {"name": "route", "kinds": {"compile_error": "resample"}}
    assert await prompts(repair=route) == ["TASK"]
    with pytest.raises(InputError, match="Did you mean 'compile_error'"):
        await prompts(repair={"name": "route", "kinds": {"compiler_error": "resample"}})


@pytest.mark.parametrize(
    ("problem", "task", "said", "prompt"),
    [
        (SUITE, "int f() {", "No.", "// compile_error\n// No.\n\nint f() {"),
        (SCRIPT, "/* Add. */", "No \\", "/* Add. */\n// compile_error\n// No \\\n//\n"),
        (
            replace(SUITE, language="bash"),
            "#!/bin/bash\nf() {",
            "No.",
            "#!/bin/bash\n# compile_error\n# No.\n\nf() {",
        ),
    ],
)
async def test_a_base_model_gets_its_languages_comment(problem, task, said, prompt):
    assert await prompts(task, problem, True, repair_prompt="{kind}\n" + said) == [prompt]


async def test_a_judge_misses_code_in_the_problems_language():
    judge = tools(agent=Says("")).validator({"name": "judge", "rubric": "Right?"})
    assert (await judge(" ")).reason == "The reply has no C++ code."


async def test_a_models_own_tests_judge_a_script():
    written = Reply(f"Input:\n```\n1\n```\nOutput:\n```\n{RIGHT}\n```")
    validator = replace(tools(SCRIPT), ask_once=lambda *_: lambda: written).validator("own-tests")
    assert (await validator(BROKEN)).kind == "compile_error"
    assert (await validator(RIGHT)).passed


async def test_a_plugin_cannot_run_it_as_python():
    toolbox = tools()
    for check in (lambda: toolbox.run_script(RIGHT), lambda: toolbox.check_cases(RIGHT, "f", [])):
        with pytest.raises(InputError, match=r"only for Python, not C\+\+"):
            await check()


@pytest.mark.parametrize(
    "reply",
    [
        "```rust\nfn f(all: Vec<Think>) -> usize {\n    all.len()\n}\n```",
        "```cpp\nint f() {\n    return 1; //<think> no\n}\n```\nDone.",
        "```js\nconst t = `\n  <think>${x}</think>\n`;\n```",
    ],
)
def test_a_marker_in_the_code_is_quoted_as_code(reply):
    assert quotable(reply) == reply
    assert quotable(f"<think>```cpp\nint g;\n```</think>\n{reply}") == reply


def test_a_draft_before_a_bare_function_is_not_quoted():
    code = "int f() {\n    return 1;\n}"
    assert quotable(f"<thought>\n```cpp\nint g;\n```\n</thought>\n{code}").strip() == code
