"""Go."""

from evalmill.languages.built import BuiltLanguage
from evalmill_sandbox.toolchain import Toolchain

LANGUAGE = BuiltLanguage("Go", Toolchain((), "", ""))
