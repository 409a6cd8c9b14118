"""A JSON Schema's patterns, matched in linear time where that can be done.

Python's `re` can take years over thirty characters, and stops every other thread meanwhile.
"""

import functools
import re
from collections.abc import Iterator
from typing import Any

from jsonschema import ValidationError
from pydantic_core import SchemaError, SchemaValidator, core_schema
from referencing import Resource

# Both engines take these, and give them different meanings.
_AMBIGUOUS = re.compile(r"\\[<>]|&&|~~|\[[^\]\[]*--|\[\[")


def pattern_keyword(
    validator: Any, pattern: str, instance: object, schema: object
) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def backtracking(resource: Resource[Any]) -> Iterator[str]:
    """The patterns that are left to `re`."""
    if isinstance(schema := resource.contents, dict):
        yield from schema.get("patternProperties", ())
        if "pattern" in schema and _linear(schema["pattern"]) is None:
            yield schema["pattern"]
    for inner in resource.subresources():
        yield from backtracking(inner)


def _matches(pattern: str, text: str) -> bool:
    if (engine := _linear(pattern)) is None:
        return re.search(pattern, text) is not None
    # JSON can spell half a surrogate pair, which the engine cannot take.
    return engine.isinstance_python(text.encode(errors="replace").decode())


@functools.lru_cache(maxsize=1024)
def _linear(pattern: str) -> SchemaValidator | None:
    if _AMBIGUOUS.search(pattern):
        return None
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError:
        return None
