"""A problem's test inputs as text: JSON, with a tag for each type that JSON lacks.

A tag is an object with one key, such as `{"$tuple": [1, 2]}`. Decoding runs no code.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any

_DECODERS: dict[str, Callable[[Any], object]] = {
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
    "$complex": lambda parts: complex(*parts),
    "$bytes": bytes.fromhex,
    "$int": lambda digits: int(digits, 16),
}
_TAGS_OF_TEXT = ("$bytes", "$int")
# Python refuses to convert longer integers to and from decimal text.
_MAX_DECIMAL_BITS = 14_000
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode_inputs(inputs: Iterable[Iterable[object]]) -> str:
    """The text of a list of calls, each a list of arguments. Equal inputs give equal text."""
    return _dumps([[_tagged(argument) for argument in call] for call in inputs])


def decode_inputs(text: str) -> list[list[Any]]:
    """New objects on every call, so a caller may change them. Raises ValueError on a bad tag."""
    inputs: list[list[Any]] = json.loads(text, object_hook=_untagged)
    return inputs


def encode_value(value: object) -> str:
    return _dumps(_tagged(value))


def decode_value(text: str) -> Any:
    """Raises ValueError unless it is JSON with sound tags."""
    return json.loads(text, object_hook=_untagged)


def encode_json_inputs(inputs: list[list[Any]]) -> str:
    """`encode_inputs` for values parsed from JSON, whose tags are checked and kept as tags."""
    text = _dumps(inputs)
    return encode_inputs(decode_inputs(text)) if '{"$' in text else text


def _tagged(value: object) -> object:
    if value is None or isinstance(value, str | float):
        return value
    if isinstance(value, int):
        return value if value.bit_length() <= _MAX_DECIMAL_BITS else {"$int": hex(value)}
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": [_tagged(item) for item in value]}
    if isinstance(value, dict):
        looks_tagged = len(value) == 1 and next(iter(value)) in _DECODERS
        if not looks_tagged and all(isinstance(key, str) for key in value):
            return {key: _tagged(item) for key, item in value.items()}
        return {"$dict": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, set | frozenset):
        tag = "$set" if isinstance(value, set) else "$frozenset"
        return {tag: sorted(map(_tagged, value), key=_dumps)}
    if isinstance(value, complex):
        return {"$complex": [value.real, value.imag]}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    raise TypeError(f"A test input must be plain data, not {type(value).__name__}.")


def _untagged(fields: dict[str, Any]) -> object:
    if len(fields) != 1:
        return fields
    ((tag, content),) = fields.items()
    if tag not in _DECODERS:
        return fields
    if not isinstance(content, str if tag in _TAGS_OF_TEXT else list):
        raise ValueError(f"{tag} takes {'a string' if tag in _TAGS_OF_TEXT else 'a list'}")
    try:
        return _DECODERS[tag](content)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"bad {tag}: {error}") from None
