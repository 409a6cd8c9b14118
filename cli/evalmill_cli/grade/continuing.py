"""Whether a sample is a bare completion, which its authors' rules may cut."""

from dataclasses import replace

from evalmill.benchmarks.problem import Problem
from evalmill.languages import PYTHON
from evalmill.reply import Reply
from evalmill_cli.formats.answers import Answer, is_body


def as_given(answer: Answer, reply: Reply, problem: Problem) -> tuple[Reply, bool]:
    """The model's own text, and whether it continues the start of the program."""
    if problem.language == PYTHON and "start" in problem.options and is_body(reply.text):
        return replace(reply, text=problem.options["start"] + reply.text), False
    if problem.language == PYTHON or problem.kind != "suite":
        return reply, answer.continues
    if answer.has_prompt:
        for start in (problem.start, problem.start.rstrip(), problem.start.strip()):
            if start and reply.text.startswith(start):
                return replace(reply, text=reply.text[len(start) :]), True
    # Chat replies are stored under "completion" too. A bare one ends its function before any fence.
    before, fence, _ = reply.text.partition("```")
    return reply, answer.continues and not (fence and "}" not in before)
