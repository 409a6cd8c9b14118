"""How a problem is asked in a language other than Python.

Results depend on these words, so a change to them is a change to every default score.
"""

from collections.abc import Sequence
from typing import Any

from evalmill.languages import language_named
from evalmill.model.prompts import END_TOKENS, instruction

_FENCE = "\n```"


def of_a_start(language: str, prompt: str, authors_stop: Sequence[str] = ()) -> dict[str, Any]:
    """For a prompt that is the start of the program."""
    chat = f"{instruction(language_named(language).title)}\n{block(language, prompt)}"
    return {"chat": chat, **stops(authors_stop)}


def of_words(language: str) -> dict[str, Any]:
    title = language_named(language).title
    return {
        "chat": f"{{prompt}}\n\nWrite it in {title}, and give all the code in one code block.",
        "completions": f"{{prompt}}\n\n```{language}\n",
        "stop": [_FENCE],
    }


def of_a_script(language: str) -> dict[str, Any]:
    program = f"{language_named(language).title} program that reads standard input"
    return {
        "chat": f"{{prompt}}\n\nWrite a {program} and writes standard output, and give all the "
        "code in one code block.",
        "completions": f"{{prompt}}\n\nA {program}:\n\n```{language}\n",
        "stop": [_FENCE],
    }


def block(language: str, prompt: str) -> str:
    """A template that shows this prompt as code."""
    return f"```{language}\n{{prompt}}" + ("```" if prompt.endswith("\n") else _FENCE)


def stops(authors_stop: Sequence[str]) -> dict[str, Any]:
    """Only the authors' own may cut a program short: a helper can stand anywhere in a file."""
    safe = {"stop": [_FENCE, *END_TOKENS]}
    return {**safe, "authors": {"stop": [*authors_stop, *END_TOKENS]}} if authors_stop else safe
