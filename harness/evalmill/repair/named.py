"""The built-in strategies as a sweep names them. pyproject.toml registers each."""

import difflib
from typing import Annotated

from pydantic import Field

from evalmill.errors import InputError
from evalmill.languages import PYTHON, language_named
from evalmill.languages.quoting import fence_for
from evalmill.loop.strategy import RepairRequest, RepairStrategy
from evalmill.model.templates import check_template, fill_template
from evalmill.plugins.toolbox import Toolbox
from evalmill.repair import prompts, routing
from evalmill.settings import Part

_PLACEHOLDERS = (*prompts.PLACEHOLDERS, "prompt", "entry_point", "code", "language")

_CHAT = (
    "{task}\n\nThis attempt did not pass:\n{fence}{language}\n{code}\n{fence}\n{feedback}\n\n"
    "Find the mistake, then reply with the whole corrected program in one Markdown code block."
)
_COMPLETIONS = "An earlier attempt:\n{code}\nIt did not pass:\n{feedback}\nThe corrected version:"

_KINDS = [
    *("no_code", "syntax_error", "compile_error", "missing_entry_point", "runtime_error"),
    *("wrong_answer", "timeout", "memory", "crash", "truncated", "lint", "type_error"),
    *("invalid_json", "schema", "judge", "rejected"),
]


def check_repair_prompt(template: str) -> None:
    check_template(template, what="The repair prompt", names=_PLACEHOLDERS)
    if not any(f"{{{name}}}" in template for name in _PLACEHOLDERS):
        known = ", ".join(f"{{{name}}}" for name in _PLACEHOLDERS)
        raise InputError(f"The repair prompt is all that the model sees. Use some of {known}.")


def feedback(
    toolbox: Toolbox, prompt: str | None = None, temperature: float | None = None
) -> RepairStrategy:
    if prompt is not None:
        check_repair_prompt(prompt)
    template = prompt or toolbox.repair_prompt or (_COMPLETIONS if toolbox.continues else _CHAT)

    async def strategy(request: RepairRequest) -> str:
        values = prompts.placeholders(request)
        code = (await toolbox.code_in(request.attempt.output) or values["answer"]).rstrip()
        values |= {
            "prompt": toolbox.prompt.strip(),
            "entry_point": toolbox.entry_point,
            "code": code,
            "fence": fence_for(code),
            "language": toolbox.language,
        }
        text = fill_template(template, values)
        if not toolbox.continues:
            return text
        if template.rstrip().endswith(("{task}", "{prompt}")):
            return text.rstrip()
        return _with_comment(request.task, text, toolbox)

    return prompts.at_temperature(strategy, temperature)


def _with_comment(task: str, text: str, toolbox: Toolbox) -> str:
    """A base model continues a file, so the feedback is a comment above the task."""
    marker = language_named(toolbox.language).comment
    comment = "\n".join(f"{marker} {line}".rstrip() for line in text.splitlines())
    if comment.endswith("\\") and marker == "//":
        # In C++ that would make the next line a part of the comment.
        comment += f"\n{marker}"
    if toolbox._built_in.is_prose:
        # Here the file begins where the task ends, and the task may open with an example.
        return f"{task.rstrip()}\n{comment}\n"
    if task.startswith("#!") and toolbox.language != PYTHON:
        shebang, _, rest = task.partition("\n")
        return f"{shebang}\n{comment}\n\n{rest}"
    return f"{comment}\n\n{task}"


def resample(toolbox: Toolbox, temperature: float | None = None) -> RepairStrategy:
    return prompts.resample(temperature=temperature)


def route(toolbox: Toolbox, kinds: dict[str, Part], default: Part = "feedback") -> RepairStrategy:
    _check_kinds(list(kinds))
    table = {kind: toolbox.strategy(part) for kind, part in kinds.items()}
    return routing.route(table, toolbox.strategy(default))


def escalate(
    toolbox: Toolbox,
    model: str,
    after: int = 1,
    on: list[str] | None = None,
    repair: Part = "feedback",
) -> RepairStrategy:
    _check_kinds(on or [])
    return routing.escalate(
        toolbox.model(model), after=after, on=on or (), repair=toolbox.strategy(repair)
    )


def best_of(
    toolbox: Toolbox,
    models: Annotated[list[str], Field(max_length=32)] | None = None,
    own: Annotated[int, Field(ge=0, le=32)] = 0,
    repair: Part = "feedback",
) -> RepairStrategy:
    agents = [toolbox.model(label) for label in models or ()]
    return routing.best_of(*agents, own=own, repair=toolbox.strategy(repair))


def _check_kinds(kinds: list[str]) -> None:
    """A plugin's validator may have any kinds, so only a near miss of ours is refused."""
    for kind in kinds:
        near = difflib.get_close_matches(kind, _KINDS, n=1, cutoff=0.85)
        if near and near[0] != kind:
            raise InputError(f"{kind!r} is not a kind of error. Did you mean {near[0]!r}?")
