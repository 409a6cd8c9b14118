"""A pipeline's state: a dataclass whose fields are overwritten, or declared to accumulate."""

import dataclasses
import json
import sys
from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias, TypeVar, get_type_hints

from evalmill.errors import InputError

T = TypeVar("T")

_ACCUMULATES = "evalmill: accumulates"

# A list that stages add to: `notes: Accumulate[str] = field(default_factory=list)`.
Accumulate: TypeAlias = Annotated[list[T], _ACCUMULATES]

Write: TypeAlias = tuple[str, Any]


class Fields:
    def __init__(self, state_type: type) -> None:
        if not isinstance(state_type, type) or not dataclasses.is_dataclass(state_type):
            raise InputError("A pipeline takes the dataclass of its state first, then its stages.")
        self.owner = state_type.__name__
        self.names = [field.name for field in dataclasses.fields(state_type) if field.init]
        every = dataclasses.fields(state_type)
        self.accumulating = {field.name for field in every if _accumulates(state_type, field)}

    def apply(self, state: T, writes: Iterable[Write]) -> T:
        """A new state. A list that is written to an accumulating field adds its items."""
        changes: dict[str, Any] = {}
        for name, value in writes:
            if name in self.accumulating:
                earlier = changes.get(name, getattr(state, name))
                value = [*earlier, *(value if isinstance(value, list) else [value])]
            changes[name] = value
        return dataclasses.replace(state, **changes)  # type: ignore[type-var]

    def identity(self, state: object) -> str:
        """What a checkpoint is for. Only what JSON can hold is the same in every process."""
        values = {name: value for name in self.names if (value := getattr(state, name))}
        return json.dumps(values, skipkeys=True, default=lambda value: type(value).__name__)


def _accumulates(owner: type, field: "dataclasses.Field[Any]") -> bool:
    # One field at a time: another's annotation may name a class that only a type checker can see.
    holder = type("Holder", (), {"__annotations__": {"field": field.type}})
    names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    try:
        (hint,) = get_type_hints(holder, names, {"Accumulate": Accumulate}, True).values()
    except NameError:
        return "Accumulate[" in str(field.type)
    return hint is Accumulate or _ACCUMULATES in getattr(hint, "__metadata__", ())
