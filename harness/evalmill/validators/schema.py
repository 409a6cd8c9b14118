"""JSON, against a JSON Schema or a pydantic model."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from evalmill.concurrency import off_loop_if_long
from evalmill.errors import InputError
from evalmill.validators.combinators import Cost
from evalmill.validators.json_spans import json_spans
from evalmill.verdict import Issue, Verdict
from evalmill.wording import clip

_MOST_ISSUES = 20

# From the text and its value to the value for the user, and what is wrong with it.
_Conform = Callable[[str, Any], tuple[Any, list[str]]]


@dataclass(frozen=True)
class JsonCheck:
    """A validator that also reads the answers it passes."""

    _conform: _Conform
    cost = Cost.PARSE

    async def __call__(self, output: str) -> Verdict:
        return (await off_loop_if_long(self._read, output))[1]

    def parse(self, output: str) -> Any:
        """The value that passed: plain data, or an instance of the model. Else a ValueError."""
        value, verdict = self._read(output)
        if not verdict.passed:
            raise ValueError(verdict.reason)
        return value

    def _read(self, output: str) -> tuple[Any, Verdict]:
        """The last value that conforms, or else what is wrong with the longest."""
        longest, verdict = 0, Verdict(False, "invalid_json", "The reply has no JSON.")
        for span in reversed(json_spans(output)):
            value, found = self._read_span(span)
            if found.passed:
                return value, found
            if len(span) > longest:
                longest, verdict = len(span), found
        return None, verdict

    def _read_span(self, span: str) -> tuple[Any, Verdict]:
        try:
            value = strict_json(span)
        except ValueError as error:
            return None, Verdict(False, "invalid_json", f"The JSON is not valid: {error}")
        try:
            value, errors = self._conform(span, value)
        except RecursionError:
            errors = ["$: It is nested too deeply."]
        if not errors:
            return value, Verdict(True)
        issues = [Issue("major", clip(error, 300)) for error in errors[:_MOST_ISSUES]]
        return None, Verdict(False, "schema", issues[0].text, 1 / (1 + len(errors)), issues)


def json_schema(schema: Mapping[str, Any] | type | None = None) -> JsonCheck:
    """The reply holds JSON that fits `schema`: a JSON Schema, or a type that pydantic can check."""
    if schema is None:
        return JsonCheck(lambda span, value: (value, []))
    return JsonCheck(_by_schema(schema) if isinstance(schema, Mapping) else _by_type(schema))


def linear_json_schema(schema: Mapping[str, Any] | None) -> JsonCheck:
    """For a worker, whose other runs must not wait on a pattern that backtracks."""
    return json_schema() if schema is None else JsonCheck(_by_schema(schema, linear=True))


def strict_json(text: str) -> Any:
    """Raises ValueError, also for what only Python's reader accepts."""
    try:
        return json.loads(
            text, object_pairs_hook=_object, parse_constant=_no_constant, parse_float=_finite
        )
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 30) : error.pos + 30]
        raise ValueError(f"{error.msg} (line {error.lineno}, near {near!r}).") from None
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"An object has the key {key[:80]!r} twice.")
        fields[key] = value
    return fields


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}.")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"The number {text[:30]} is too large.")
    return number


def _by_type(model: type) -> _Conform:
    refusal = InputError(
        f"json_schema takes a JSON Schema as a dict, or a pydantic model, not {model!r:.80}."
    )
    if isinstance(model, str):
        raise refusal
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(model)
    except PydanticUserError:
        raise refusal from None

    def conform(span: str, value: Any) -> tuple[Any, list[str]]:
        try:
            return adapter.validate_json(span), []
        except ValidationError as error:
            return None, [f"{_path(each['loc'])}: {each['msg']}" for each in error.errors()]

    return conform


def _by_schema(schema: Mapping[str, Any], *, linear: bool = False) -> _Conform:
    # Here, because it takes longer to load than the rest of the library.
    from evalmill.validators.schema_check import checked_validator

    validator = checked_validator(schema, linear=linear)

    def conform(span: str, value: Any) -> tuple[Any, list[str]]:
        errors = islice(validator.iter_errors(value), 1000)
        return value, sorted(f"{_path(each.absolute_path)}: {each.message}" for each in errors)

    return conform


def _path(parts: Iterable[str | int]) -> str:
    return "$" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
