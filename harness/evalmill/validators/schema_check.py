"""Checking a JSON Schema itself, before any answer is asked for."""

import functools
import json
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evalmill.errors import InputError
from evalmill.validators.patterns import backtracking, pattern_keyword
from evalmill.wording import did_you_mean


def checked_validator(schema: Mapping[str, Any], *, linear: bool = False) -> Validator:
    """`linear` refuses the patterns on which one reply could hold up a whole worker."""
    try:
        return _validator(json.dumps(dict(schema)), linear)
    except TypeError as error:
        raise InputError(f"The JSON Schema is not valid: {error}.") from None


# A sweep builds its validators again for every run.
@functools.lru_cache(maxsize=64)
def _validator(text: str, linear: bool) -> Validator:
    schema = json.loads(text)
    draft = validators.validator_for(schema, default=Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise InputError(
            f"The JSON Schema is not valid at {error.json_path}: {error.message[:300]}."
        ) from None
    keywords = list(draft.VALIDATORS)
    if schema and not any(key in keywords for key in schema):
        first = next(iter(schema))
        raise InputError(
            f"The JSON Schema would pass anything: {first!r} is not one of its keywords."
            f"{did_you_mean(first, keywords, repr)} An object's fields go under `properties`."
        )
    # An empty registry, because the default one downloads whatever a `$ref` names.
    registry: Registry[Any] = Registry()
    root = Resource.from_contents({"$schema": draft.META_SCHEMA["$schema"], **schema}, DRAFT202012)
    _check_references(root, registry.resolver_with_root(root))
    if linear and (pattern := next(backtracking(root), None)) is not None:
        raise InputError(
            f"The JSON Schema's pattern {pattern!r:.80} could stall a worker. In a sweep, use no "
            "look-around or back-reference, and `propertyNames` in place of `patternProperties`."
        )
    _forget_draft(root, draft)
    extended = validators.extend(draft, {"pattern": pattern_keyword})  # type: ignore[no-untyped-call]
    validator: Validator = extended(
        root.contents, registry=registry, format_checker=draft.FORMAT_CHECKER
    )
    return validator


def _check_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        try:
            resolver.lookup(resource.contents["$ref"])
        except Unresolvable:
            raise InputError(
                f"The JSON Schema refers to {resource.contents['$ref']!r}, which is not in it. "
                "Nothing is downloaded: put the definition under `$defs`."
            ) from None
    for inner in resource.subresources():
        _check_references(inner, resolver.in_subresource(inner))


def _forget_draft(resource: Resource[Any], draft: type[Validator]) -> None:
    """On meeting a `$schema`, jsonschema would go back to its own `pattern`."""
    for inner in resource.subresources():
        _forget_draft(inner, draft)
    schema = resource.contents
    if isinstance(schema, dict) and validators.validator_for(schema, default=draft) is draft:
        schema.pop("$schema", None)
