"""One task of a benchmark, complete: a worker needs nothing else to grade it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from evalmill.hashing import content_hash


@dataclass(frozen=True)
class Problem:
    """The inputs stay text (see `evalmill.benchmarks.inputs`) until a grader needs them."""

    task_id: str
    prompt: str
    entry_point: str
    reference: str
    base_inputs: str
    plus_inputs: str
    atol: float = 0.0
    rule: str = "equal"

    @cached_property
    def digest(self) -> str:
        return content_hash(asdict(self))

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
    name: str
    problems: tuple[Problem, ...]

    @cached_property
    def digest(self) -> str:
        return content_hash([problem.digest for problem in self.problems])
