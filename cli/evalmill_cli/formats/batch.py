"""The output and error files of OpenAI's batch API, and of vLLM's `run-batch`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from evalmill.benchmarks.shapes.fields import task_id_of
from evalmill.files.json_records import Record, read_records
from evalmill.model.bodies import table
from evalmill.reply import Reply
from evalmill.wording import clip
from evalmill_cli.formats.answers import Answer, Answers, Failure, Task, printable
from evalmill_cli.formats.choices import chat_choice, chat_usage, objects, reply_of, texts
from evalmill_cli.formats.opening import Opened

_NAMED = re.compile(r"(humaneval|mbpp|bigcodebench|starter)[/_-]([0-9]+)", re.I)
_SAMPLE_NUMBER = re.compile(r"[-_#:|./@ ]{1,3}(?:(?:sample|s|n|rep|run|seed)[-_=]?)?[0-9]+$", re.I)
_FIRST_WORD = re.compile(r"^(?:req(?:uest)?|task|problem|eval|batch)[-_:/](?![0-9])", re.I)
_LONGEST_DETAIL = 600
_TASK = Task(ids="A custom_id must hold its problem's id, as HumanEval/0 and HumanEval/0-3 do.")


def read_answers(file: Opened) -> Answers:
    """The model is that of the first reply, which may follow any number of errors."""
    failed: dict[str, Answer] = {}
    records = read_records(file.lines, file.source)
    for record in records:
        if failure := _failure(record):
            answer = _answer(record, failure)
            failed[answer.task_id] = answer
        else:
            model = printable(_body(record).get("model"))
            return Answers(_answers(chain([record], records), failed, model), _TASK, model)
    return Answers(iter(failed.values()), _TASK)


def _answers(records: Iterable[Record], failed: dict[str, Answer], model: str) -> Iterator[Answer]:
    """A request that failed and was sent again is no failure, so those come last."""
    answered: set[str] = set()
    for record in records:
        failure = _failure(record)
        if not failure and (other := printable(_body(record).get("model"))) != model:
            raise record.error(
                f"its reply is from {other!r}, and earlier ones are from {model!r}. "
                "Give each model's replies a file of their own."
            )
        answers = [_answer(record, each) for each in ([failure] if failure else _replies(record))]
        if len(answers) == 1 and isinstance(answers[0].reply, Failure):
            failed[answers[0].task_id] = answers[0]
        else:
            answered.add(answers[0].task_id)
            yield from answers
    yield from (answer for custom_id, answer in failed.items() if custom_id not in answered)


def _answer(record: Record, reply: Reply | Failure) -> Answer:
    custom_id = task_id_of(record, "custom_id")
    # A number after such a word counts the requests, and is no problem's.
    bare = _FIRST_WORD.sub("", custom_id)
    others = [_SAMPLE_NUMBER.sub("", custom_id), bare, _SAMPLE_NUMBER.sub("", bare)]
    if len(named := _NAMED.findall(custom_id)) == 1:
        others.append("/".join(named[0]))
    place, continues = f"{record.source}, line {record.line}", _api(_body(record)) == "completions"
    return Answer(custom_id, place, reply, continues, other_ids=tuple(others))


def _body(record: Record) -> dict[str, Any]:
    """At first vLLM wrote the body in place of the response."""
    response = table(record.fields.get("response"))
    return table(response.get("body", response))


def _failure(record: Record) -> Failure | None:
    if not {"response", "error"} & record.fields.keys():
        raise record.error('it has no "response" and no "error". Give only a batch\'s output.')
    status = table(record.fields.get("response")).get("status_code")
    status = status if type(status) is int else 200
    error = record.fields.get("error") or _body(record).get("error")
    if not error and status == 200:
        return None if _body(record) else Failure("bad_reply", "It has no response.")
    fields = table(table(error).get("error", error))
    said = [status != 200 and f"HTTP {status}", fields.get("code"), fields.get("message") or error]
    detail = clip(": ".join(str(each) for each in said if each), _LONGEST_DETAIL)
    if re.search("context.length", detail):
        return Failure("context_overflow", detail)
    if status == 200:
        return Failure("aborted", detail)
    cause = "rate_limited" if status == 429 else "server_error" if status >= 500 else "refused"
    return Failure(cause, detail)


def _api(body: dict[str, Any]) -> str:
    return "completions" if any("text" in c for c in objects(body.get("choices"))) else "chat"


def _replies(record: Record) -> list[Reply | Failure]:
    body = _body(record)
    if "output" in body:
        return [_of_responses(body)]
    if body.get("choices") == []:
        return [Failure("bad_reply", "Its response has no choice.")]
    if not (choices := objects(body.get("choices"))):
        raise record.error(
            'its response has no "choices" and no "output". Give the output of a batch for '
            "/v1/chat/completions, /v1/completions or /v1/responses."
        )
    # The count is of all the choices together.
    usage = body.get("usage") if len(choices) == 1 else None
    return [reply_of(choice, usage, _api(body)) for choice in choices]


def _of_responses(body: dict[str, Any]) -> Reply | Failure:
    text, thought = [], []
    for item in objects(body["output"]):
        if item.get("type") == "message":
            text += texts(item.get("content"), "text")
        elif item.get("type") == "reasoning":
            thought += texts(item.get("content") or item.get("summary"), "text")
    status, ended = body.get("status") or "completed", "stop"
    if status == "incomplete":
        ended = table(body.get("incomplete_details")).get("reason") or "length"
    elif status != "completed":
        return Failure("aborted", clip(f"The response's status is {status}.", _LONGEST_DETAIL))
    usage = table(body.get("usage"))
    thinking = table(usage.get("output_tokens_details")).get("reasoning_tokens")
    counts = chat_usage(usage.get("input_tokens"), usage.get("output_tokens"), thinking)
    return reply_of(chat_choice("".join(text), "\n".join(thought), ended), counts)
