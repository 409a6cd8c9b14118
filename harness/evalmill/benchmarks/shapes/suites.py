"""Rows whose tests are code: `check(candidate)`, asserts, unittest or pytest."""

import ast
import builtins
import json
import re
from typing import Any

from evalmill.benchmarks import wording
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.shapes import fields, suite_code
from evalmill.benchmarks.shapes.fields import Reading, Shape, optional_text, texts_of
from evalmill.benchmarks.shapes.program import as_program, defined_in, reference_of
from evalmill.benchmarks.tiers import EMPTY
from evalmill.files.json_records import Record
from evalmill.languages import PYTHON
from evalmill.languages.python.syntax import MAX_PARSED_CHARACTERS, parse, syntax_error

# A suite that is too long to parse here is the asserts of a generated `check`.
_MAX_SUITE_CHARACTERS = 16 << 20
# The fields of MBPP's full and sanitized files.
_MBPP_FIELDS = (
    {"task_id", "text", "code", "test_setup_code", "challenge_test_list"},
    {"task_id", "prompt", "code", "test_imports", "source_file"},
)
_WORDS = wording.of_words(PYTHON)


def suite_text(style: str, script: str) -> str:
    return json.dumps([[style, script]])


def read_suite(record: Record, reading: Reading) -> Problem:
    task_id, prompt = fields.any_id(record), fields.prompt_of(record)
    start, reference = as_program(prompt), reference_of(record, prompt)
    scripts, shown = _scripts(record)
    defined = defined_in(parse(reference or start))
    trees = {key: _tree(record, key, script) for key, script in scripts.values() if script}
    needed = [name for tree in trees.values() for name in suite_code.needed_names(tree, defined)]
    free = [name for tree in trees.values() for name in suite_code.free_names(tree)]
    named = fields.entry_point_of(record)
    if named and start and named not in start + reference:
        raise record.error(f"neither its prompt nor its reference has the name {named}.")
    # The tests may reach it as a method.
    owner = "Solution" if "Solution" in needed + free and named not in needed + free else ""
    guesses = (owner, named, *needed, _last(start), *(name for name in free if name in prompt))
    entry_point = next(filter(None, guesses), "")
    tiers = {
        tier: _suite(record, reading, key, script, trees[key], entry_point)
        for tier, (key, script) in scripts.items()
        if script
    }
    if not tiers:
        raise record.error("its tests are empty. Give at least one.")
    options: dict[str, Any] = {"reference_vouches": True, **fields.time_limit(record)}
    options |= {"prelude": start} if start else {"prose": True}
    if others := sorted({*needed, *free} - {entry_point}):
        options["needs"] = others
    if keeps := sorted(name for name in defined if hasattr(builtins, name)):
        options["keeps"] = keeps
    if shown and not start:
        prompt = f"{prompt.rstrip()}\nIt must pass these tests:\n\n" + "\n".join(shown)
    if named and not start and named not in prompt:
        prompt = f"{prompt.rstrip()}\nCall it `{named}`."
    return Problem(
        task_id,
        prompt,
        entry_point,
        reference,
        tiers.get("base", EMPTY),
        tiers.get("plus", EMPTY),
        kind="suite",
        options=options,
        asking={} if start else _WORDS,
    )


def _last(start: str) -> str:
    """The function that a prompt leaves to be finished."""
    return "".join(defined_in(parse(start))[-1:])


def _scripts(record: Record) -> tuple[dict[str, tuple[str, str]], list[str]]:
    """Each tier's field and code, and the asserts that the model is shown."""
    hidden, visible = optional_text(record, "test"), optional_text(record, "public_test")
    asserts = [each.strip() for each in texts_of(record, "test_list") if each.strip()]
    if not asserts:
        return {"base": ("public_test", visible.strip() and visible), "plus": ("test", hidden)}, []
    if visible:
        raise record.error('it has both "test_list" and "public_test". Keep one.')
    count = fields.public_count(record, len(asserts))
    if count is None:
        # MBPP's authors show every assert. Otherwise one tells the model what to call things.
        is_mbpp = any(all(map(record.has, keys)) for keys in _MBPP_FIELDS)
        count = len(asserts) if hidden or is_mbpp else 1
    elif hidden and count < len(asserts):
        raise record.error('with a "test", all of "test_list" is visible. Remove "public".')
    setup = [*texts_of(record, "test_imports"), optional_text(record, "test_setup_code")]

    def script(lines: list[str]) -> str:
        return "\n".join(filter(None, [*setup, *lines])) + "\n" if lines else ""

    # The later asserts may count on what the earlier ones did.
    rest = ("the asserts", script(asserts) if count < len(asserts) else "")
    base = ("test_list", script(asserts[:count]))
    return {"base": base, "plus": ("test", hidden) if hidden else rest}, asserts[:count]


def _tree(record: Record, key: str, script: str) -> ast.Module:
    if len(script) > _MAX_SUITE_CHARACTERS:
        raise record.error(f"{_named(key)} is longer than the limit of 16 MiB. Split the problem.")
    if len(script) > MAX_PARSED_CHARACTERS and re.search(r"^def check\(\w+\)", script, re.M):
        called = "\ncheck" if re.search(r"^check\(", script, re.M) else ""
        return ast.parse(f"def check(candidate): assert candidate{called}")
    if tree := parse(script):
        return tree
    raise record.error(f"{_named(key)} is not valid Python ({syntax_error(script)}). Fix it.")


def _suite(
    record: Record, reading: Reading, key: str, script: str, tree: ast.Module, entry_point: str
) -> str:
    try:
        style = suite_code.style_of(tree)
    except ValueError as error:
        raise record.error(f"in {_named(key)}, {error}.") from None
    if style == "pytest" or suite_code.imports_pytest(tree):
        reading.requirements.add("pytest")
    if (arguments := suite_code.idle_check(tree)) in (0, 1):
        if arguments and not entry_point:
            raise record.error('"entry_point" is missing. It names what `check` is called with.')
        call = f"check({entry_point if arguments else ''})"
        script = f"{script.rstrip()}\n\n{call}\n"
        tree = ast.Module([*tree.body, *ast.parse(call).body], [])
    if style == "asserts" and not suite_code.can_fail(tree):
        raise record.error(
            f"{_named(key)} runs no assert, so any program would pass. Give it asserts, a function "
            "check(candidate), or unittest or pytest tests whose names start with `test`."
        )
    return suite_text(style, script)


def _named(key: str) -> str:
    return '"test_list"' if " " in key else f'"{key}"'


_FIELDS = (
    *(*fields.OWN_FIELDS, "test", "public_test"),
    *("test_list", "test_setup_code", "test_imports", "public"),
)
ASSERT_LIST = Shape(
    "a list of asserts", ("test_list",), (*_FIELDS, "challenge_test_list"), read_suite
)
TEST_CODE = Shape("test code", ("test",), _FIELDS, read_suite)
VISIBLE_TEST_CODE = Shape(TEST_CODE.name, ("public_test",), _FIELDS, read_suite)
