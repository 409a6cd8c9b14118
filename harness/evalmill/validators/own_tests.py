"""Tests that a model writes from the prompt, once a problem. Results depend on these words."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from evalmill.concurrency import off_loop_if_long, together
from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.languages.quoting import quotable
from evalmill.loop.context import Validator
from evalmill.plugins.toolbox import Toolbox
from evalmill.validators.asserting import with_asserts
from evalmill.validators.written import WrittenTest, find_asserts, find_pairs
from evalmill.verdict import Verdict
from evalmill.wording import clip, plain

Count = Annotated[int, Field(ge=1, le=100)]
COUNT = 10

_QUESTION = "Here is a programming problem. Do not solve it.\n\n{prompt}\n\nWrite {count} {form}"
_ASSERTS = (
    "different tests that a correct solution passes. Reply with one Markdown code block that has "
    "only the tests, one on each line, in this form:\nassert {call}(arguments) == expected"
)
_PAIRS = (
    "small, different tests for a program that reads standard input and writes standard output. "
    "Give each test in this form:\n\n"
    "Input:\n```\nthe input\n```\nOutput:\n```\nthe right output\n```"
)
_KINDS = {
    "time limit": "timeout",
    "out of memory": "memory",
    "defines no function": "missing_entry_point",
    "the process": "crash",
}
_WIDTH = 600


class OwnTests:
    """Make one while a plugin is built, and await its methods when the plugin runs.

    All that have the same `count` and `model` share one call of the model.
    """

    def __init__(self, toolbox: Toolbox, count: int = COUNT, model: str = "") -> None:
        if toolbox.continues and not model:
            raise InputError("A base model cannot be asked for tests. Name a chat `model` for it.")
        if toolbox.language != "python" and toolbox.kind != "stdio":
            raise InputError(
                f"A model's own tests of a function are only for Python, not {toolbox.language}. "
                'Validate with "compiles" or "judge", and select with "judge".'
            )
        self._toolbox, self._count, self._is_script = toolbox, count, toolbox.kind == "stdio"
        owner = "Solution()." if "class Solution" in toolbox.prompt else ""
        call = owner + (toolbox.entry_point or "function")
        form = _PAIRS if self._is_script else _ASSERTS.format(call=call)
        question = _QUESTION.format(prompt=toolbox.prompt.strip(), count=count, form=form)
        name = "tests" if (count, model) == (COUNT, "") else f"tests-{count}-{model}".rstrip("-")
        self._reply = toolbox.ask_once(name, question, model)

    async def tests(self) -> Sequence[WrittenTest]:
        return await off_loop_if_long(self._read, self._reply().text)

    async def inputs(self) -> list[Any]:
        """The tests' distinct inputs, for `toolbox.run_inputs(code, inputs)`. There may be none.

        A selector builds `written = OwnTests(toolbox)`, and when it runs awaits `written.inputs()`.
        """
        return list({repr(i): i for test in await self.tests() for i in test.inputs}.values())

    async def verdicts(self, code: str) -> list[Verdict]:
        """One for each test, from one call of the sandbox where the problem names a function."""
        toolbox, tests = self._toolbox, await self.tests()
        sources = [test.source for test in tests]
        if not tests or not code.strip():
            return [Verdict(False, "no_code")] * len(tests)
        if self._is_script:
            return list(map(_of_script, tests, await toolbox.run_inputs(code, sources)))
        if not toolbox.entry_point:
            return await together(toolbox.run_script(code, source) for source in sources)
        program = with_asserts(code, toolbox.entry_point)
        runs = await toolbox.run_inputs(program, [(source,) for source in sources])
        return list(map(_of_assert, tests, runs))

    def _read(self, text: str) -> Sequence[WrittenTest]:
        text, toolbox, is_cut = quotable(text), self._toolbox, self._reply().truncated
        if self._is_script:
            # An output that was cut off, like the line below, may look whole.
            return find_pairs(text[: text.lower().rfind("input")] if is_cut else text)[
                : self._count
            ]
        text = text.rpartition("\n")[0] if is_cut else text
        return find_asserts(text, toolbox.prompt, toolbox.entry_point)[: self._count]


def own_tests(
    toolbox: Toolbox,
    count: Count = COUNT,
    model: str = "",
    must_pass: Annotated[float, Field(gt=0, le=1)] = 1.0,
) -> Validator:
    """`must_pass` is a fraction of the tests. Where none can be read, the code only has to load."""
    written = OwnTests(toolbox, count, model)
    compiles: Any = toolbox.validator("compiles")
    loads: Any = toolbox.validator("runs")

    async def validator(reply: str) -> Verdict:
        first: Verdict = await (compiles if await written.tests() else loads)(reply)
        verdicts = await written.verdicts(await toolbox.code_in(reply)) if first.passed else []
        if not (failed := [each for each in verdicts if not each.passed]):
            return first
        score = (len(verdicts) - len(failed)) / len(verdicts)
        if score >= must_pass:
            return Verdict(True, score=score)
        reason = f"It fails {len(failed)} of {len(verdicts)} tests. The first:\n{failed[0].reason}"
        return Verdict(False, failed[0].kind, reason, score)

    # That of the sandbox, so that cheaper validators go first.
    validator.cost = 3  # type: ignore[attr-defined]
    return validator


def _of_assert(test: WrittenTest, run: Execution) -> Verdict:
    if run.value == "" and not run.error:
        return Verdict(True)
    return _failure(_shown(test.source), run.error, str(run.value))


def _of_script(test: WrittenTest, run: Execution) -> Verdict:
    got, wanted = run.output.split(), test.output.split()
    if not run.error and len(got) == len(wanted) and all(map(_same_word, got, wanted)):
        return Verdict(True)
    told = f"Input:\n{_shown(test.source)}\nExpected output:\n{_shown(test.output)}"
    return _failure(told, run.error, f"It printed:\n{run.output}")


def _same_word(got: str, wanted: str) -> bool:
    try:
        near = "." in wanted and math.isclose(float(got), float(wanted), abs_tol=1e-6, rel_tol=1e-6)
    except ValueError:
        near = False
    return near or got == wanted


def _failure(test: str, error: str, otherwise: str) -> Verdict:
    told = (kind for words, kind in _KINDS.items() if words in error.partition(" raised ")[0])
    kind = next(told, "runtime_error") if error else "wrong_answer"
    return Verdict(False, kind, f"{test}\n{_shown(error or otherwise)}")


def _shown(text: str) -> str:
    return clip(plain(text.rstrip()), _WIDTH)
