"""Inspect's logs, as .eval or .json, and the code tasks of inspect_evals."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from evalmill.benchmarks.shapes.fields import task_id_of
from evalmill.errors import InputError
from evalmill.files.json_records import Record, brief
from evalmill.model.bodies import count, table
from evalmill.reply import Reply
from evalmill.wording import clip
from evalmill_cli.formats import answers
from evalmill_cli.formats.answers import (
    Answer,
    Answers,
    Failure,
    Task,
    printable,
    prompt_before,
    tags_in,
    verdict,
)
from evalmill_cli.formats.choices import chat_choice, chat_usage, objects, reply_of, texts
from evalmill_cli.formats.documents import read_document
from evalmill_cli.formats.opening import Opened, is_zip

_TASKS = {
    "humaneval": answers.HUMANEVAL,
    "mbpp": answers.SANITIZED_MBPP,
    "bigcodebench": Task(
        "bigcodebench",
        1140,
        grade_with="bigcodebench",
        prefix="BigCodeBench/",
        note="Inspect ran BigCodeBench's tests with its own scorer, and of v0.1.2 unless told.",
    ),
    "apps": Task(
        "inspect-apps",
        note="Inspect tests APPS through a function `solution`, which is not its authors' way.",
        ungradable="Inspect asks for a function `solution`, which the tests of APPS never call.",
    ),
}
_PASSED = {"C": True, "I": False, "N": False, 1: True, 0: False}
_INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_LONGEST_DETAIL = 600


def read_answers(file: Opened) -> Answers:
    samples: Iterable[object]
    if is_zip(file.path):
        from evalmill_cli.formats import inspect_archive

        log, samples = inspect_archive.read_header(file), inspect_archive.read_samples(file)
    else:
        log = table(read_document(file))
        samples = given if isinstance(given := log.get("samples"), list) else []
    spec = table(log.get("eval"))
    task = _task(spec)
    each = _answers(samples, log, task, file.source)
    return Answers(each, task, printable(spec.get("model")), printable(spec.get("created")))


def _task(spec: dict[str, Any]) -> Task:
    name = printable(spec.get("task")).rpartition("/")[2]
    if name == "mbpp" and table(spec.get("dataset")).get("samples") == answers.MBPP.size:
        return answers.MBPP
    return _TASKS.get(name) or Task(name or "unknown")


def _answers(
    samples: Iterable[object], log: dict[str, Any], task: Task, source: str
) -> Iterator[Answer]:
    logged: set[tuple[str, int]] = set()
    # Where Inspect numbered the samples itself, their problems are named in their metadata.
    renamed: dict[str, str] = {}
    for number, sample in enumerate(samples, 1):
        record = Record(source, number, table(sample), "sample")
        if not isinstance(sample, dict):
            raise record.error(f"expected a JSON object, not {brief(sample)}.")
        given, metadata = (
            _task_id(record, task),
            replace(record, fields=table(sample.get("metadata"))),
        )
        if given.isdecimal() and metadata.has("task_id"):
            renamed[given] = task_id_of(metadata)
        logged.add((given, count(sample.get("epoch")) or 1))
        answer = _answer(record, renamed.get(given, given))
        yield replace(answer, counted=given.isdecimal() and given not in renamed)
    if not logged:
        raise InputError(
            f"The {source} has no samples. Give a log of a task that ran, "
            "and without --no-log-samples."
        )
    if log.get("status") != "success":
        moved = any(given != named for given, named in renamed.items())
        for each in _never_run(table(log.get("eval")), logged, task, source):
            if each.task_id in renamed or not moved:
                yield replace(each, task_id=renamed.get(each.task_id, each.task_id))


def _never_run(
    spec: dict[str, Any], logged: set[tuple[str, int]], task: Task, source: str
) -> Iterator[Answer]:
    ids = table(spec.get("dataset")).get("sample_ids")
    epochs = count(table(spec.get("config")).get("epochs")) or 1
    failure = Failure("aborted", "The log ends before this sample.")
    for number, given in enumerate(ids if isinstance(ids, list) else [], 1):
        task_id = _task_id(Record(source, number, {"id": given}, "sample id"), task)
        for epoch in range(1, epochs + 1):
            if (task_id, epoch) not in logged:
                yield Answer(task_id, f"{source}, sample id {number}", failure)


def _task_id(record: Record, task: Task) -> str:
    given = task_id_of(record, "id")
    return task.prefix + given if given.isdecimal() else given


def _answer(record: Record, task_id: str) -> Answer:
    sample, place = record.fields, f"{record.source}, sample {record.line}"
    metadata = table(sample.get("metadata"))
    reply = _reply(sample)
    prompt = prompt_before(task_id, metadata, reply.text if isinstance(reply, Reply) else "")
    answer = Answer(task_id, place, reply, bool(prompt), prompt=prompt, tags=tags_in(metadata))
    scores = table(sample.get("scores")) or {"": sample.get("score")}
    # Of several scorers only that of inspect_evals is known to run the tests.
    score = table(next(iter(scores.values())) if len(scores) == 1 else scores.get("verify"))
    value, code, said = (score.get(key) for key in ("value", "answer", "explanation"))
    if not isinstance(value, str | int | float) or value not in _PASSED:
        return answer
    ending = said[-_LONGEST_DETAIL:].strip() if isinstance(said, str) else ""
    grade = verdict(_PASSED[value], f"Inspect scored it {value}.\n{ending}".strip())
    return replace(answer, code=code if isinstance(code, str) else "", grade=grade)


def _reply(sample: dict[str, Any]) -> Reply | Failure:
    output = table(sample.get("output"))
    if error := sample.get("error") or output.get("error"):
        return Failure("aborted", clip(str(table(error).get("message", error)), _LONGEST_DETAIL))
    if sample.get("invalidation"):
        return Failure("aborted", "The log marks this sample as invalid.")
    if not (choices := objects(output.get("choices"))):
        if isinstance(text := output.get("completion"), str) and text:
            return Reply(text)
        limit = printable(table(sample.get("limit")).get("type"))
        if limit == "token":
            return Reply("", finish_reason="length")
        return Failure("aborted", f"It ended with no reply{limit and f', at its {limit} limit'}.")
    usage, ended = table(output.get("usage")), choices[0].get("stop_reason") or "unknown"
    content = table(choices[0].get("message")).get("content")
    text = content if isinstance(content, str) else "\n".join(texts(content, "text"))
    if ended == "model_length" and not usage.get("output_tokens"):
        # Its text is then the provider's error.
        return Failure("context_overflow", clip(text, _LONGEST_DETAIL))
    # Redacted reasoning is a cipher, which may have a summary beside it.
    parts = [
        {"text": part.get("summary" if part.get("redacted") else "reasoning")}
        for part in objects(content)
    ]
    asked = sum(count(usage.get(key)) or 0 for key in _INPUT_TOKENS) or None
    counts = chat_usage(asked, usage.get("output_tokens"), usage.get("reasoning_tokens"))
    choice = chat_choice(text, "\n".join(texts(parts, "text")), ended)
    # Inspect writes zeros where a provider counted nothing.
    return reply_of(choice, counts if usage.get("output_tokens") else None)
