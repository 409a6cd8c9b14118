"""C++."""

from evalmill.languages.built import BuiltLanguage
from evalmill_sandbox.toolchain import Toolchain

LANGUAGE = BuiltLanguage("C++", Toolchain((), "", ""))
