"""A call and its wrong answer, in words."""

from collections.abc import Sequence
from typing import Any

from evalmill.testkinds.calls.answers import Returned, is_wrapped
from evalmill.testkinds.feedback import WIDTH, Failure, printable, shorten
from evalmill_sandbox.reading import LargeValue, Value
from evalmill_sandbox.runner.plain import is_foreign
from evalmill_sandbox.runner.preview import preview


def call_text(entry_point: str, arguments: Sequence[Any]) -> str:
    width = max(WIDTH // max(len(arguments), 1), 60)
    shown = ", ".join(preview(argument, width) for argument in arguments[:20])
    return f"{entry_point}({shorten(shown, 2 * WIDTH)})"


def wrong_answer(call: str, rule: str, actual: Returned, expected: Returned) -> Failure:
    got, wanted = _shown(actual), _shown(expected)
    if rule == "not_none":
        nothing = isinstance(expected, Value) and expected.data is None
        wanted = "None or False" if nothing else "a match or True"
    elif rule == "polynomial_root":
        wanted = f"a root such as {wanted}"
    elif rule == "equal_or_first" and isinstance(expected, Value) and is_wrapped(expected.data):
        expected = Value(expected.data[0], type(expected.data[0]).__name__)
        wanted = _shown(expected)
    elif rule == "same_set":
        wanted += " in any order"
    reason = f"{call} returned {got}, expected {wanted}"
    if isinstance(actual, Value) and isinstance(expected, Value):
        if got == wanted or got.endswith("..."):
            reason += _first_difference(actual.data, expected.data)
        if actual.type_name != expected.type_name and not _is_builtin(actual):
            reason += f" (its type is {actual.type_name}, not {expected.type_name})"
    elif got == wanted:
        reason += " (they differ further on)"
    return Failure("wrong_answer", printable(reason))


def _shown(result: Returned) -> str:
    return (
        shorten(result.preview, WIDTH) if isinstance(result, LargeValue) else preview(result.data)
    )


def _is_builtin(value: Value) -> bool:
    return is_foreign(value.data) or value.type_name == type(value.data).__name__


def _first_difference(actual: Any, expected: Any) -> str:
    if type(actual) is not type(expected) or type(actual) not in (list, tuple, str, bytes):
        return ""
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
        if got is not wanted and got != wanted:
            return f" (at index {index}: {preview(got, 80)}, expected {preview(wanted, 80)})"
    return f" (its length is {len(actual)}, expected {len(expected)})"
