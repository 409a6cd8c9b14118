"""What a pipeline is made of."""

import copy
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from evalmill.errors import InputError
from evalmill.loop.context import Agent
from evalmill.model.templates import fill_template

ITEM = "item"


@dataclass(frozen=True)
class Stage:
    """A step that asks `agent`, which may be a harness, and puts its answer in field `writes`.

    `prompt` is a template, or a function whose parameters name the fields that it needs. With
    `each`, the stage runs for every `item` of that field, `limit` at a time, and writes a list.
    """

    name: str
    agent: Agent
    _: KW_ONLY
    prompt: str | Callable[..., str]
    writes: str
    parse: Callable[[str], Any] | None = None
    each: str | None = None
    limit: int = 8
    allow_degraded: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"\w[\w -]*", self.name):
            raise InputError(f"A stage's name is letters, digits, - and _, not {self.name!r}.")
        if not callable(self.agent):
            raise InputError(f"The stage {self.name!r} needs an agent or a harness.")
        if not isinstance(self.prompt, str) and not callable(self.prompt):
            raise InputError(f"The prompt of {self.name!r} must be a template or a function.")
        _check_limit(self.limit)

    @property
    def reads(self) -> list[str]:
        if isinstance(self.prompt, str):
            return list(dict.fromkeys(re.findall(r"\{([^\W\d]\w*)\}", self.prompt)))
        parameters = inspect.signature(self.prompt).parameters.values()
        return [each.name for each in parameters if each.default is each.empty]

    def prompt_from(self, values: Mapping[str, Any]) -> str:
        if not isinstance(self.prompt, str):
            # Copies, so that the state changes only by what stages are declared to write.
            return self.prompt(**{name: _copied(value) for name, value in values.items()})
        for name, value in values.items():
            if is_empty(value):
                raise ValueError(f"its prompt needs `{name}`, which is empty")
        return fill_template(self.prompt, {name: _text(value) for name, value in values.items()})


class Parallel:
    """Branches that start from the same state, `limit` at a time. A list is a sequence.

    Nothing after it starts until all have ended. Their writes land in the order given here.
    """

    def __init__(self, *branches: "Flow", limit: int = 8) -> None:
        _check_limit(limit)
        self.branches, self.limit = branches, limit


Flow: TypeAlias = Stage | Parallel | Sequence["Flow"]


def is_empty(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | tuple | dict | set) and not value)


def _text(value: object) -> str:
    return "\n\n".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _copied(value: object) -> object:
    return copy.deepcopy(value) if isinstance(value, list | dict | set) else value


def _check_limit(limit: object) -> None:
    if not isinstance(limit, int) or limit < 1:
        raise InputError(f"A concurrency `limit` is a whole number, 1 or more, not {limit!r}.")
