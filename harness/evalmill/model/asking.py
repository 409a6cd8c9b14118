"""How one problem is put to a model: in the user's words, else its benchmark's, else ours.

Results depend on these words, so a change to them is a change to every default score.
"""

from collections.abc import Mapping
from typing import Any, Protocol

from evalmill.model.prompts import END_TOKENS, INSTRUCTION, first_prompt
from evalmill.settings import ModelSettings

STDIO_HINT = "The program reads from standard input and writes to standard output."
NAME_HINT = "Call the function `{entry_point}`."
# Those for functions would cut a script at its first `print`.
AFTER_A_SCRIPT = ('\n"""', "\n```", *END_TOKENS)


class Question(Protocol):
    """The side of a problem that a model may see."""

    @property
    def prompt(self) -> str: ...
    @property
    def entry_point(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def options(self) -> Mapping[str, Any]: ...
    @property
    def asking(self) -> Mapping[str, Any]: ...


def is_prose(problem: Question) -> bool:
    """Its prompt is words, not the start of the program."""
    return problem.kind == "stdio" or bool(problem.options.get("prose"))


def prompt_for(settings: ModelSettings, problem: Question) -> str:
    if settings.prompt is None:
        if (template := problem.asking.get(settings.api)) is not None:
            return str(template).replace("{prompt}", problem.prompt)
        if is_prose(problem):
            text = "\n\n".join(filter(None, [problem.prompt.strip(), _hint(problem)]))
            return f"{INSTRUCTION}\n\n{text}" if settings.api == "chat" else f'"""\n{text}\n"""'
    return first_prompt(settings, problem.prompt, problem.entry_point)


def settings_for(
    settings: ModelSettings, problem: Question, rules: str = "authors"
) -> ModelSettings:
    """With the problem's system message or stop strings, where the user set none."""
    key, value = "system", problem.asking.get("system")
    if settings.api == "completions":
        asking = {**problem.asking, **problem.asking.get(rules, {})}
        stop = asking.get("stop", AFTER_A_SCRIPT if problem.kind == "stdio" else None)
        key, value = "stop", None if stop is None else tuple(stop)
    if value is None or getattr(settings, key) is not None:
        return settings
    return settings.model_copy(update={key: value})


def _hint(problem: Question) -> str:
    if problem.kind == "stdio":
        return STDIO_HINT
    name = problem.entry_point
    return "" if name in problem.prompt else NAME_HINT.format(entry_point=name)
