"""Repair as further turns of one chat. Results depend on these words."""

from dataclasses import replace

from evalmill.errors import InputError
from evalmill.loop.strategy import Plan, RepairRequest, RepairStrategy, plan_of
from evalmill.plugins.toolbox import Toolbox
from evalmill.repair.prompts import feedback

_TEMPLATE = "That did not pass:\n{feedback}\n\nWrite the whole answer again, corrected."
_ABOUT_CODE = (
    "That did not pass:\n{feedback}\n\n"
    "Find the mistake, then reply with the whole corrected program in one Markdown code block."
)
# Some servers refuse a message with no text.
_NO_ANSWER = "(No answer.)"


def conversation(
    template: str = _TEMPLATE, *, turns: int | None = None, temperature: float | None = None
) -> RepairStrategy:
    """The task, then each answer and its feedback as messages: all of them, or the last `turns`."""
    if turns is not None and turns < 1:
        raise InputError(f"A conversation's `turns` must be 1 or more, not {turns}.")
    answering, objecting = feedback("{answer}"), feedback(template, temperature=temperature)

    async def strategy(request: RepairRequest) -> Plan:
        earlier = [each for each in request.attempts if each.number < request.attempt.number]
        # Earlier turns stay as they were sent, which keeps them in a server's prefix cache.
        history = [replace(request, attempt=each, last_chance=False) for each in earlier]
        # A harness that is an agent may be given a chat as its task.
        messages = list(
            getattr(request.task, "messages", [{"role": "user", "content": request.task}])
        )
        for turn in [*history, request][-(turns or 0) :]:
            answer, objection = await plan_of(answering, turn), await plan_of(objecting, turn)
            said = answer.prompt if answer.prompt.strip() else _NO_ANSWER
            messages.append({"role": "assistant", "content": said})
            messages.append({"role": "user", "content": objection.prompt})
        return Plan(messages, temperature=temperature)

    return strategy


def in_a_sweep(
    toolbox: Toolbox,
    prompt: str = _ABOUT_CODE,
    turns: int | None = None,
    temperature: float | None = None,
) -> RepairStrategy:
    if toolbox.continues:
        raise InputError('A base model cannot hold a conversation. Use repair = "feedback".')
    for name in ("{code}", "{prompt}", "{entry_point}"):
        if name in prompt:
            raise InputError(
                f"A conversation's `prompt` cannot have {name}, since its earlier messages hold "
                "the task and the code. Use {feedback}."
            )
    prompt = prompt.replace("{language}", toolbox.language)
    return conversation(prompt, turns=turns, temperature=temperature)
