"""One task of a benchmark, complete: a worker needs nothing else to grade it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from evalmill.hashing import content_hash
from evalmill_sandbox.environments import DEFAULT_ENVIRONMENT

# Stored sweeps hold digests of just these. A later field counts only away from the value given.
_FIRST_FIELDS = (
    *("task_id", "prompt", "entry_point", "reference"),
    *("base_inputs", "plus_inputs", "atol", "rule"),
)
_LATER_FIELDS = {"kind": "calls", "language": "python"}


@dataclass(frozen=True)
class Problem:
    """One task. Its tests stay text, which only its `kind` reads, until a grader needs them."""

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

    @cached_property
    def digest(self) -> str:
        later = {name for name, usual in _LATER_FIELDS.items() if getattr(self, name) != usual}
        return content_hash({name: getattr(self, name) for name in (*_FIRST_FIELDS, *later)})

    @cached_property
    def visible(self) -> "Problem":
        """The problem without its hidden tests: all that Validate is given."""
        return replace(self, plus_inputs="[]")

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Problem":
        return cls(**json.loads(text))


@dataclass(frozen=True)
class Benchmark:
    """A named set of problems, and the environment that their programs run in."""

    name: str
    problems: tuple[Problem, ...]
    environment: str = DEFAULT_ENVIRONMENT

    @cached_property
    def digest(self) -> str:
        return content_hash([problem.digest for problem in self.problems])
