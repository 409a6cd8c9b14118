"""Rows with inputs and their outputs: text for a script, or values for a function."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from evalmill.benchmarks import wording
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields
from evalmill.benchmarks.shapes.fields import Reading, Shape, nested, optional_text, tagged_text
from evalmill.benchmarks.shapes.program import as_program, defined_in, imports_of, reference_of
from evalmill.files.json_records import Record, brief
from evalmill.languages import PYTHON
from evalmill.languages.python.syntax import parse

_IN_A_BLOCK = "and give all the code in one code block."
# Room for a heading such as "-----Sample Output 1-----".
_BETWEEN = 48


def read_pairs(record: Record, reading: Reading) -> Problem:
    task_id, prompt = fields.any_id(record), fields.prompt_of(record)
    inputs, outputs = (nested(record, key, list, "a list") for key in ("inputs", "outputs"))
    if not inputs or len(inputs) != len(outputs):
        raise record.error(
            f'it has {len(inputs)} "inputs" and {len(outputs)} "outputs". Give one output for '
            "each input, and at least one of each."
        )
    entry_point, options = fields.entry_point_of(record), fields.time_limit(record)
    count = fields.public_count(record, len(inputs))
    if (language := fields.language_of(record)) != PYTHON and entry_point:
        raise record.error(
            f'only a Python function can be called with "inputs". For {language}, remove '
            '"entry_point" and give texts for standard input, or give test code in "test".'
        )
    if entry_point:
        start = as_program(prompt)
        options |= {"answers": True, "lists": "all"} | (
            {"prelude": imports_of(start)} if start else {"prose": True}
        )
        if '{"$' in _safely(record, outputs):
            del options["lists"]
        tests, asking = _calls(record, inputs, outputs), {} if start else _function(entry_point)
    else:
        tests, asking = _texts(record, inputs, outputs), wording.of_a_script(language)
        count = shown_in(prompt, _texts(record, inputs, outputs)) if count is None else count
    if checker := optional_text(record, "checker").strip():
        if entry_point or "check" not in defined_in(parse(checker)):
            raise record.error(
                '"checker" must be Python that defines check(input, expected, output), in a '
                'problem with no "entry_point".'
            )
        options["checker"] = checker + "\n"
    return Problem(
        task_id,
        prompt,
        entry_point,
        reference_of(record, prompt if entry_point else ""),
        reading.tier(record, (next(tests) for _ in range(count or 0))),
        reading.tier(record, tests),
        fields.number_of(record, fields.first_of(record, ("tolerance", "atol"))),
        kind="calls" if entry_point else "stdio",
        language=language,
        options=options,
        asking=asking,
    )


def shown_in(prompt: str, tests: Iterable[tuple[str, str]]) -> int:
    """How many of the first tests stand in the prompt as examples, and so hide nothing."""
    lines, count = _lines(prompt), 0
    for given, expected in tests:
        if len(given) + len(expected) > 2 * len(prompt) or not (given.strip() and expected.strip()):
            break
        before, after = re.escape(_lines(given)), re.escape(_lines(expected)[1:])
        if not re.search(rf"{before}[^\n]{{0,{_BETWEEN}}}(?i:output)[^\n]{{0,12}}\n{after}", lines):
            break
        count += 1
    return count


def _lines(text: str) -> str:
    return "".join(f"\n{line.strip()}" for line in text.splitlines() if line.strip()) + "\n"


def _texts(record: Record, inputs: list[Any], outputs: list[Any]) -> Iterator[tuple[str, str]]:
    for number, (given, expected) in enumerate(zip(inputs, outputs, strict=True), 1):
        if type(given) not in (str, int) or type(expected) not in (str, int, float):
            raise record.error(
                f"test {number} must be two texts, not {brief(given)} and {brief(expected)}. "
                'If they are a function\'s arguments and answer, name it in "entry_point".'
            )
        yield str(given), str(expected)


def _calls(record: Record, inputs: list[Any], outputs: list[Any]) -> Iterator[tuple[str, str]]:
    for number, (arguments, answer) in enumerate(zip(inputs, outputs, strict=True), 1):
        if not isinstance(arguments, list):
            raise record.error(
                f"input {number} must be a list of arguments, such as [1, 2] for f(1, 2), not "
                f'{brief(arguments)}. For a program that reads its input, remove "entry_point".'
            )
        yield _safely(record, arguments), _safely(record, answer)


def _safely(record: Record, value: object) -> str:
    try:
        return tagged_text(value)
    except ValueError as error:
        raise record.error(f"a test cannot be read: {error}.") from None


def _function(name: str) -> dict[str, Any]:
    return {
        "chat": f"{{prompt}}\n\nWrite it as the Python function `{name}`, {_IN_A_BLOCK}",
        "completions": f"{{prompt}}\n\nThe Python function `{name}`:\n\n```python\n",
        "stop": ["\n```"],
    }


_FIELDS = (*fields.OWN_FIELDS, "inputs", "outputs", "public", "tolerance", "atol", "checker")
PAIRS = Shape("inputs and outputs", ("inputs", "outputs"), _FIELDS, read_pairs)
