"""The verdicts in a file of lm-evaluation-harness or Inspect."""

from collections.abc import Mapping
from dataclasses import replace

from evalmill.errors import InputError
from evalmill.languages.thinking import set_apart
from evalmill.reply import blamed_kind
from evalmill.sweepfile.records import AttemptRecord
from evalmill_cli.exchange.published import Published
from evalmill_cli.formats.answers import Failure, no_replies
from evalmill_cli.formats.kinds import Kind
from evalmill_cli.formats.opening import Opened
from evalmill_cli.formats.reading import read_answers
from evalmill_cli.formats.right_command import command_line

# Why each may have a reply without a verdict.
NO_VERDICT = {
    Kind.lm_eval: "A pass@k over repeats does not say which of them passed",
    Kind.inspect: "It takes one scorer, or one named verify, that gives C or I, or 1 or 0",
}


def read_results(file: Opened) -> Published:
    found = read_answers(file)
    answers: dict[str, list[AttemptRecord]] = {}
    failures: dict[str, list[Failure]] = {}
    tags: dict[str, Mapping[str, str]] = {}
    for each in found.each:
        if each.tags:
            tags[each.task_id] = each.tags
        if isinstance(each.reply, Failure):
            failures.setdefault(each.task_id, []).append(each.reply)
        elif each.grade is None:
            raise InputError(
                f"The {each.place}: a reply to {each.task_id} has no verdict of its own. "
                f"{NO_VERDICT[file.kind]}. Grade it with {command_line('grade', file.path)}."
            )
        else:
            reply = set_apart(each.reply)
            grade = replace(each.grade, kind=blamed_kind(reply, each.grade.plus, each.grade.kind))
            attempt = AttemptRecord(1, each.prompt, reply, each.code, None, grade, reply.usage, 0.0)
            answers.setdefault(each.task_id, []).append(attempt)
    if not answers:
        raise no_replies(file.path, [each for some in failures.values() for each in some])
    task = found.task
    return Published(
        task.benchmark,
        answers,
        task.size,
        found.date,
        tiers=(task.tier,),
        tags=tags,
        failures=failures,
        model=found.model,
        notes=(task.note,) if task.note else (),
    )
