"""The samples_TASK_DATE.jsonl that lm-evaluation-harness writes under `--log_samples`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from evalmill.benchmarks.shapes.fields import ID_FIELDS, task_id_of
from evalmill.files.json_records import Record, brief, read_records
from evalmill.hashing import content_hash
from evalmill.model.bodies import table
from evalmill.reply import Reply
from evalmill.verdict import Grade
from evalmill_cli.formats import answers
from evalmill_cli.formats.answers import (
    Answer,
    Answers,
    Task,
    printable,
    prompt_before,
    tags_in,
    verdict,
)
from evalmill_cli.formats.documents import read_beside
from evalmill_cli.formats.opening import Opened

_NAME = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
_METRICS = ("pass@1", "pass_at_1", "pass_at_k")
# EvalPlus's tests define it, in the form that they have on Hugging Face.
_PLUS_TESTS = "def assertion("
_HUMANEVAL_PLUS = Task("humaneval+", 164)
_MBPP_PLUS = Task("mbpp+", 378, grade_with="mbpp+", prefix="Mbpp/")
_MBPP_PLUS_ASSERTS = replace(
    _MBPP_PLUS,
    benchmark="mbppplus-asserts",
    tier="base",
    note="lm-evaluation-harness tested MBPP+'s problems with their original asserts only. "
    "`evalmill grade` on its file runs the plus tests.",
)


def read_answers(file: Opened) -> Answers:
    named = _NAME.match(file.path.name)
    name, date = named.groups() if named else ("", "")
    records = read_records(file.lines, file.source)
    first = next(records)
    task = _task(first, name)
    each = _answers(chain([first], records), task, name)
    day, _, time = date.partition("T")
    return Answers(each, task, _model(file.path, date), f"{day}T{time.replace('-', ':')}")


def _model(path: Path, date: str) -> str:
    """The results of the same run have the same date in their name."""
    folder = path.absolute().parent
    for results in sorted(folder.glob(f"*_{date}.json")) if date else ():
        if name := printable(read_beside(results).get("model_name")):
            return name
    return ""


def _task(record: Record, name: str) -> Task:
    doc, plus = table(record.fields.get("doc")), _PLUS_TESTS in str(record.fields.get("target"))
    if str(doc.get("task_id")).startswith("HumanEval/"):
        return _HUMANEVAL_PLUS if plus or "humaneval_plus" in name else answers.HUMANEVAL
    if "test_list" not in doc or type(doc.get("task_id")) is not int:
        return Task(printable(name) or "unknown")
    if "test" in doc or "mbpp_plus" in name:
        return _MBPP_PLUS if plus else _MBPP_PLUS_ASSERTS
    return answers.SANITIZED_MBPP if "source_file" in doc else answers.MBPP


def _answers(records: Iterable[Record], task: Task, name: str) -> Iterator[Answer]:
    """Each filter writes every problem again, with the same replies. The first one counts."""
    filters: dict[str, object] = {}
    seen: set[str] = set()
    for record in records:
        task_id, row = _task_id(record, task), record.fields
        if (other := _task(record, name)) != task:
            raise record.error(
                f"it is of {other.benchmark}, and earlier lines are of {task.benchmark}. "
                "Keep each task in the file that lm-evaluation-harness wrote for it."
            )
        replies = _replies(record)
        if record.has("filter"):
            if filters.setdefault(task_id, row["filter"]) != row["filter"]:
                continue
        # In older releases a line does not name its filter.
        elif (key := content_hash(task_id, replies)) in seen:
            continue
        else:
            seen.add(key)
        yield from _of_row(record, task_id, replies)


def _of_row(record: Record, task_id: str, replies: list[str]) -> Iterator[Answer]:
    doc, place = record.fields["doc"], f"{record.source}, line {record.line}"
    codes = _flat(record.fields.get("filtered_resps", replies))
    # The filter that a task has by default keeps only the first of its repeats.
    all_tested = len(codes) == len(replies) and all(isinstance(code, str) for code in codes)
    grade = _grade(record.fields) if all_tested else None
    for number, reply in enumerate(replies):
        code = codes[number] if grade else ""
        prompt = prompt_before(task_id, doc, reply)
        given = (task_id, place, Reply(reply), bool(prompt))
        yield Answer(*given, prompt=prompt, code=code, grade=grade, tags=tags_in(doc))


def _grade(row: dict[str, Any]) -> Grade | None:
    """A share of the repeats says what became of each only if it is none or all of them."""
    share = next((row[key] for key in _METRICS if key in row), None)
    share = share.get("pass@1") if isinstance(share, dict) else share
    if share not in (0, 1):
        return None
    return verdict(share == 1, "lm-evaluation-harness failed it.")


def _task_id(record: Record, task: Task) -> str:
    doc = replace(record, fields=table(record.fields.get("doc")))
    if not (key := next(filter(doc.has, ID_FIELDS), None)):
        raise record.error(
            'its "doc" has no "task_id", so its problem is unknown. Give the samples of a code '
            "task, such as humaneval or mbpp."
        )
    return task.prefix + task_id_of(doc, key)


def _replies(record: Record) -> list[str]:
    given = record.fields.get("resps", record.fields.get("filtered_resps"))
    replies = _flat(given)
    # A task that scores choices has a list for each of them.
    if not replies or not all(isinstance(reply, str) for reply in replies):
        raise record.error(f'"resps" must be the texts that a model wrote, not {brief(given)}.')
    return replies


def _flat(value: object) -> list[Any]:
    """It has an entry for each request, which is a text or a list of them."""
    entries = value if isinstance(value, list) else []
    return [each for entry in entries for each in (entry if isinstance(entry, list) else [entry])]
