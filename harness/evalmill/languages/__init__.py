"""Languages. Python is built in, and each other is an entry point in `evalmill.languages`."""

from collections.abc import Iterable
from typing import Protocol

from evalmill.errors import InputError
from evalmill.languages import python
from evalmill.plugins import registry
from evalmill.settings import GradingSettings
from evalmill.wording import did_you_mean, quote

PYTHON = "python"
# As benchmarks' files and people spell them.
_ALIASES = {
    "py": PYTHON,
    "python3": PYTHON,
    "c++": "cpp",
    "js": "javascript",
    "ts": "typescript",
    "rs": "rust",
    "golang": "go",
    "go_test.go": "go",
    "sh": "bash",
    "shell": "bash",
}


class Language(Protocol):
    """A language: how its code is found in a reply. A test kind says which sort it needs.

    Its name also labels its code blocks and, but for Python, is the name of its environment.
    """

    @property
    def title(self) -> str:
        """As prose has it."""

    @property
    def comment(self) -> str:
        """What starts a line of comment."""

    def find_function(
        self, reply: str, prompt: str, entry_point: str, continues: bool, settings: GradingSettings
    ) -> str:
        """The function and what it needs, without the demos and tests around it."""

    def add_names(self, code: str, reply: str, names: Iterable[str]) -> str:
        """The code, with the reply's definitions of those of the names that it lacks."""

    def find_program(self, reply: str) -> str:
        """A whole program, with everything that it does at its top level."""

    def find_script(self, reply: str, entry_point: str) -> str:
        """The last block that defines the entry point or, with none, that prints."""

    def normal_form(self, code: str, version: str) -> str | None:
        """Equal for programs that differ only in layout under that version, or None if unknown."""


def installed_languages() -> list[str]:
    return [PYTHON, *(name for name in registry.names("languages") if name != PYTHON)]


def known_name(text: str) -> str | None:
    """The name of the language that is spelt so, if it is installed."""
    spelt = text.strip().casefold()
    names = (text, spelt, _ALIASES.get(spelt))
    return (
        PYTHON if spelt == PYTHON else next((n for n in names if n in installed_languages()), None)
    )


def language_name(text: str) -> str:
    if name := known_name(text):
        return name
    installed = installed_languages()
    raise InputError(
        f"There is no language {quote(text)}.{did_you_mean(text.casefold(), installed)} "
        f"Installed: {', '.join(installed)}."
    )


def language_named(text: str) -> Language:
    if (name := language_name(text)) == PYTHON:
        return python
    from evalmill.languages.built import BuiltLanguage

    if not isinstance(language := registry.load("languages", name), BuiltLanguage):
        raise InputError(
            f"The entry point of the language {name!r} is a {type(language).__name__}. "
            "It must be a BuiltLanguage."
        )
    return language
