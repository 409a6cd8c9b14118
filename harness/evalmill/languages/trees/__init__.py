"""Finding the code in a reply for languages with braces, by tree-sitter's grammars."""

from evalmill.languages.trees.function import find_function
from evalmill.languages.trees.grammar import Grammar, Item, Kind
from evalmill.languages.trees.items import WORD, names_of, text_of
from evalmill.languages.trees.parsing import walk
from evalmill.languages.trees.script import find_script

__all__ = [
    "WORD",
    "Grammar",
    "Item",
    "Kind",
    "find_function",
    "find_script",
    "names_of",
    "text_of",
    "walk",
]
