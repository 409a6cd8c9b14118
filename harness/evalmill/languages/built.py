"""A language whose programs a toolchain builds and runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from evalmill.settings import GradingSettings
from evalmill_sandbox.toolchain import Toolchain


@dataclass(frozen=True)
class BuiltLanguage:
    title: str
    toolchain: Toolchain
    comment: str = "//"

    def find_function(
        self, reply: str, prompt: str, entry_point: str, continues: bool, settings: GradingSettings
    ) -> str:
        raise NotImplementedError

    def add_names(self, code: str, reply: str, names: Iterable[str]) -> str:
        return code

    def find_program(self, reply: str) -> str:
        raise NotImplementedError

    def find_script(self, reply: str, entry_point: str) -> str:
        raise NotImplementedError

    def normal_form(self, code: str, version: str) -> str | None:
        return None
