"""Languages. Each is a module with the functions of `Language`, listed in `LANGUAGES`."""

from collections.abc import Iterable
from typing import Protocol

from evalmill.languages import python
from evalmill.settings import GradingSettings


class Language(Protocol):
    """A language: how its code is found in a reply. A test kind says which sort it needs."""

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


LANGUAGES: dict[str, Language] = {"python": python}
