"""What the result files of other graders have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from evalmill.errors import InputError
from evalmill.languages.thinking import set_apart
from evalmill.reply import UNKNOWN_USAGE, Reply
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.records import TIERS, AttemptRecord, FailedRun, RunRecord, Tier
from evalmill.verdict import Grade
from evalmill.wording import natural_order
from evalmill_cli.formats.answers import Failure


@dataclass(frozen=True)
class Published:
    """A results file. `size` is its benchmark's, and `digest` the grader's hash of it, if known."""

    benchmark: str
    answers: dict[str, list[AttemptRecord]]
    size: int = 0
    date: str = ""
    digest: str = ""
    tiers: tuple[Tier, ...] = TIERS
    options: dict[str, JsonValue] = field(default_factory=dict)
    tags: dict[str, Mapping[str, str]] = field(default_factory=dict)
    failures: dict[str, list[Failure]] = field(default_factory=dict)
    model: str = ""
    notes: tuple[str, ...] = ()

    def failed_runs(self) -> list[FailedRun]:
        return [
            FailedRun(task_id, sample, each.cause, storable(each.detail))
            for task_id, some in self.failures.items()
            for sample, each in enumerate(some, len(self.answers.get(task_id, ())))
        ]

    def runs(self) -> list[RunRecord]:
        return [
            RunRecord(task_id, sample, (attempt,))
            for task_id in sorted(self.answers, key=natural_order)
            for sample, attempt in enumerate(self.answers[task_id])
        ]


def graded(reply: str, code: str, grade: Grade) -> AttemptRecord:
    return AttemptRecord(1, "", set_apart(Reply(reply)), code, None, grade, UNKNOWN_USAGE, 0.0)


def checked_id(task_id: str, source: str) -> str:
    if not task_id.isprintable() or not task_id.strip():
        raise InputError(f"{source} has the task id {task_id!a}. An id must be printable text.")
    return task_id
