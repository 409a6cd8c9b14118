"""Finding the code in a reply for languages with braces, by tree-sitter's grammars."""

from evalmill.languages.trees.function import find_function
from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.script import find_script

__all__ = ["Grammar", "Item", "Kind", "find_function", "find_script"]
