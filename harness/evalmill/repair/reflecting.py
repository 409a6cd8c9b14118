"""Reflexion: a model explains the fault before the next try. Results depend on these words."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from evalmill.errors import InputError
from evalmill.languages.quoting import fenced, quotable
from evalmill.loop.context import Agent
from evalmill.loop.inner_calls import ask
from evalmill.loop.strategy import Plan, RepairRequest, RepairStrategy, plan_of
from evalmill.plugins.toolbox import Toolbox
from evalmill.repair.prompts import feedback
from evalmill.settings import Part
from evalmill.wording import clip

_QUESTION = (
    "The task:\n{task}\n\nAn answer to it:\n{answer}\n\nIt did not pass:\n{feedback}\n\n"
    "Explain in two or three sentences why this answer is wrong, and what has to change. "
    "Do not write a new answer."
)
# Feedback that is too long keeps about this much of its end.
_LONGEST = 1200


def reflection(agent: Agent, *, repair: RepairStrategy | None = None) -> RepairStrategy:
    """`agent` explains the latest failure, and `repair` gets that as a part of the feedback."""
    if not callable(agent) or not (repair is None or callable(repair)):
        raise InputError("reflection takes an agent, and as `repair` a strategy itself.")

    async def as_it_is(request: RepairRequest) -> RepairRequest:
        return request

    return _reflecting(agent, repair or feedback(), as_it_is)


def in_a_sweep(toolbox: Toolbox, model: str = "", repair: Part = "feedback") -> RepairStrategy:
    if toolbox.continues and not model:
        raise InputError("A base model cannot reflect. Give reflection a chat `model`.")

    async def only_the_code(request: RepairRequest) -> RepairRequest:
        """The task as it was asked tells the model to reply with a program."""
        attempt = request.attempt
        if (code := await toolbox.code_in(attempt.output)).strip():
            text = fenced(code, toolbox.language)
            attempt = replace(attempt, reply=replace(attempt.reply, text=text))
        return replace(request, task=toolbox.prompt.strip(), attempt=attempt)

    return _reflecting(toolbox.plain_model(model), toolbox.strategy(repair), only_the_code)


def _reflecting(
    agent: Agent,
    repair: RepairStrategy,
    shown: Callable[[RepairRequest], Awaitable[RepairRequest]],
) -> RepairStrategy:
    asking = feedback(_QUESTION)

    async def strategy(request: RepairRequest) -> Plan:
        question = await plan_of(asking, await shown(request))
        reply = await ask(agent, question.prompt, name="reflection")
        if thought := clip(quotable(reply.text).strip(), _LONGEST):
            attempt, verdict = request.attempt, request.attempt.verdict
            reason = f"{verdict.reason}\n\nA reflection on that attempt:\n{thought}".lstrip()
            explained = replace(attempt, verdict=replace(verdict, reason=reason))
            attempts = tuple(explained if each is attempt else each for each in request.attempts)
            request = replace(request, attempt=explained, attempts=attempts)
        return await plan_of(repair, request)

    return strategy
