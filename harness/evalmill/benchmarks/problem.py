"""One task of a benchmark. With the large tests that it names, a worker needs nothing else."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from evalmill.benchmarks.placeholders import placeholder
from evalmill.benchmarks.tiers import EMPTY, stored_pieces
from evalmill.hashing import content_hash
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT

# Stored sweeps hold digests of just these. A later field counts only away from the value given.
_FIRST_FIELDS = (
    *("task_id", "prompt", "entry_point", "reference"),
    *("base_inputs", "plus_inputs", "atol", "rule"),
)
_LATER_FIELDS: dict[str, object] = {
    "kind": "calls",
    "language": "python",
    "options": {},
    "asking": {},
}


@dataclass(frozen=True)
class Problem:
    """One task. Its tests stay text, which only its `kind` reads, until a grader needs them.

    `options` are for its kind too. `asking` may hold its own "system", "chat", "completions" and
    "stop", and under "authors" the "stop" of those rules. `tags` only describe it, so they are no
    part of its digest.
    """

    task_id: str
    prompt: str
    entry_point: str
    reference: str
    base_inputs: str
    plus_inputs: str
    atol: float = 0.0
    rule: str = "equal"
    kind: str = "calls"
    language: str = "python"
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    asking: Mapping[str, Any] = field(default_factory=dict, hash=False)
    tags: Mapping[str, str] = field(default_factory=dict, hash=False)

    @cached_property
    def digest(self) -> str:
        later = {name for name, usual in _LATER_FIELDS.items() if getattr(self, name) != usual}
        return content_hash({name: getattr(self, name) for name in (*_FIRST_FIELDS, *later)})

    @cached_property
    def visible(self) -> "Problem":
        """The problem without its hidden tests: all that Validate is given."""
        return replace(self, plus_inputs=EMPTY)

    @property
    def has_base(self) -> bool:
        return self.base_inputs != EMPTY

    @property
    def has_plus(self) -> bool:
        return self.plus_inputs != EMPTY

    @property
    def stored(self) -> tuple[str, ...]:
        """The digests of its tests that lie in a `TestStore`."""
        pieces = (*stored_pieces(self.base_inputs), *stored_pieces(self.plus_inputs))
        return tuple(piece.digest for piece in pieces)

    @property
    def start(self) -> str:
        """The start of the program, which a bare completion continues. Words are none."""
        is_words = self.kind == "stdio" or self.options.get("prose")
        return "" if is_words else str(self.options.get("start", self.prompt))

    @property
    def placeholder(self) -> str:
        """A program that does nothing, which sound tests fail."""
        if self.language != "python":
            return placeholder(self.language, self.start)
        if not self.entry_point:
            return "pass\n"
        return f"def {self.entry_point}(*arguments, **keywords):\n    pass\n"

    def to_fields(self) -> dict[str, Any]:
        """Without the later fields that are as usual, which an earlier release does not know."""
        usual = {**_LATER_FIELDS, "tags": {}}
        later = [name for name in usual if getattr(self, name) != usual[name]]
        return {name: getattr(self, name) for name in (*_FIRST_FIELDS, *later)}

    def to_json(self) -> str:
        return json.dumps(self.to_fields())

    @classmethod
    def from_json(cls, text: str | bytes) -> "Problem":
        return cls(**json.loads(text))


@dataclass(frozen=True)
class Benchmark:
    """A named set of problems, and the environment that their programs run in.

    `notes` are warnings for its user, `origin` says where it came from, `shape` how it was read.
    """

    name: str
    problems: tuple[Problem, ...]
    environment: str = DEFAULT_ENVIRONMENT
    notes: tuple[str, ...] = field(default=(), compare=False)
    origin: str = field(default="", compare=False)
    shape: str = field(default="", compare=False)

    @property
    def language(self) -> str:
        """That of all its problems."""
        return self.problems[0].language if self.problems else Problem.language

    @cached_property
    def digest(self) -> str:
        return content_hash([problem.digest for problem in self.problems])
