"""What every tool's file comes to: a model's answers, and what is known of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalmill.benchmarks.samples import Sample
from evalmill.errors import InputError
from evalmill.reply import Reply
from evalmill.sweepfile.records import Tier
from evalmill.verdict import Grade
from evalmill.wording import counted

_INDENTED = re.compile(r"(?:[ \t\r]*\n){0,99}(?:  |\t)")


@dataclass(frozen=True)
class Failure:
    """Why a request has no reply. `cause` is one of the words of a sweep's failed runs."""

    cause: str
    detail: str


@dataclass(frozen=True)
class Answer:
    """A reply, or the failure in its place. `place` is its file and line.

    It follows the `prompt`, if it `continues`. `grade` is the tool's own verdict on `code`.
    `other_ids` are what its problem may be called, if no problem has the `task_id`. An id that is
    `counted` may be only the sample's place, from 1. A reply that `has_prompt` may begin with it.
    """

    task_id: str
    place: str
    reply: Reply | Failure
    continues: bool = False
    extracted: bool = False
    prompt: str = ""
    code: str = ""
    grade: Grade | None = None
    other_ids: tuple[str, ...] = ()
    counted: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)
    language: str = ""
    has_prompt: bool = False

    @classmethod
    def of(cls, sample: Sample) -> "Answer":
        given = (sample.task_id, sample.place, sample.as_reply())
        flags = (sample.continues, sample.extracted)
        return cls(*given, *flags, language=sample.language, has_prompt=sample.has_prompt)


@dataclass(frozen=True)
class Task:
    """What a tool ran: its tests as a `benchmark` of that `size`, and which of ours fits them.

    `grade_with` is "" where the ids must tell. `dropped` says why that one may lack problems, and
    `ungradable` why none will do. `prefix` turns the tool's numbers into the benchmark's ids,
    and `ids` is advice for one that fits no problem. `options` are those of `grade_with`.
    """

    benchmark: str = ""
    size: int = 0
    tier: Tier = "plus"
    grade_with: str = ""
    prefix: str = ""
    note: str = ""
    dropped: str = ""
    ungradable: str = ""
    ids: str = ""
    options: Mapping[str, str] = field(default_factory=dict)


HUMANEVAL = Task("humaneval", 164)
MBPP = Task("mbpp", 500, "base", grade_with="mbpp")
SANITIZED_MBPP = Task(
    "sanitized-mbpp",
    257,
    "base",
    grade_with="mbpp+",
    dropped="It is of the sanitized MBPP, of which MBPP+ keeps most problems. To grade them all, "
    "give --benchmark sanitized-mbpp.json, the file of MBPP's makers.",
)


@dataclass(frozen=True)
class Answers:
    """A file's answers, which can be read once. `model` and `date` are "" where it has none."""

    each: Iterator[Answer]
    task: Task = Task()
    model: str = ""
    date: str = ""


def is_body(reply: str) -> bool:
    """An indented start is no program by itself, so it goes on from the prompt."""
    return bool(_INDENTED.match(reply))


def prompt_before(task_id: str, problem: Mapping[str, object], reply: str) -> str:
    """What the reply continues, or "". In a task like HumanEval, both harnesses put it first."""
    given = problem.get("prompt")
    prompt = given if isinstance(given, str) else ""
    if (prompt and "entry_point" in problem) or task_id.startswith("HumanEval/") or is_body(reply):
        # An imported attempt is known to continue its prompt by having one.
        return prompt or "(The file does not have the prompt.)"
    return ""


def tags_in(problem: Mapping[str, object]) -> dict[str, str]:
    return {
        key: text for key in ("difficulty", "platform") if (text := printable(problem.get(key)))
    }


def verdict(passed: bool, reason: str) -> Grade:
    return Grade(True, True, "passed") if passed else Grade(False, False, "rejected", reason)


def no_replies(path: Path, failures: Sequence[Failure]) -> InputError:
    return InputError(
        f"{path} has no reply, only {counted(len(failures), 'failed request')}. The first says: "
        f"{failures[0].detail.rstrip('.')}. Make them again, or give a file that has replies."
    )


def printable(value: object) -> str:
    return value if isinstance(value, str) and value.isprintable() else ""
