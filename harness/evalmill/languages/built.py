"""A language whose programs a toolchain builds and runs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evalmill.languages import trees
from evalmill.languages.trees import Grammar, Kind
from evalmill.settings import GradingSettings
from evalmill_sandbox.toolchain import Toolchain

__all__ = ["BuiltLanguage", "Grammar", "Kind", "NoTests", "Program", "Source", "Toolchain"]


class NoTests(Exception):
    """For test code of which nothing would run. It holds what that lacks."""


@dataclass(frozen=True)
class Program:
    """A model's `code`. A `script` has its own start. Any other is joined to the `tests`, and
    prints the `mark` once they have all passed. With no tests, it only has to build.

    `options` are its problem's, and `fair` the rules that it is graded by.
    """

    code: str
    script: bool = False
    tests: str = ""
    mark: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    fair: bool = False


@dataclass(frozen=True)
class Source:
    """What is built. One file's name starts with `solution.`, and the code's lines keep their
    numbers in it. The toolchain's commands get the `variables`, and `MEMORY_MB`.
    """

    files: Mapping[str, str]
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class BuiltLanguage:
    """A language that is not Python. `probe` is a script that prints "ok".

    The rest are regular expressions. `error` finds a message, as its group, in a line of the
    compiler's. In what a program said as it failed, `failed_test` and `out_of_memory` tell the
    cause, and `noise` is left out.
    """

    title: str
    grammar: Grammar
    toolchain: Toolchain
    lay_out: Callable[[Program], Source]
    probe: str
    comment: str = "//"
    error: str = r"\berror(?:\[\w+\])?: (.*)"
    failed_test: str = r"Assertion"
    out_of_memory: str = r"[Oo]ut of memory"
    noise: str = r"\Z"

    def find_function(
        self, reply: str, prompt: str, entry_point: str, continues: bool, settings: GradingSettings
    ) -> str:
        return trees.find_function(self.grammar, reply, prompt, entry_point, continues)

    def add_names(self, code: str, reply: str, names: Iterable[str]) -> str:
        return code

    def find_program(self, reply: str) -> str:
        return trees.find_script(self.grammar, reply)

    def find_script(self, reply: str, entry_point: str) -> str:
        return trees.find_script(self.grammar, reply)

    def normal_form(self, code: str, version: str) -> str | None:
        return None
