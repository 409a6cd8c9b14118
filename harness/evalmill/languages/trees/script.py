"""Finding the one block of a reply that is a whole program."""

import re

from evalmill.languages.trees import fences
from evalmill.languages.trees.fences import Block
from evalmill.languages.trees.grammar import Grammar
from evalmill.languages.trees.items import WORD
from evalmill.languages.trees.parsing import LONGEST_BLOCK, Reader

# A line that builds or starts a program, in a block that shows how to.
_COMMAND = re.compile(
    r"""^ (?: \$[ ] | (?: .*? (?:\||&&) [ ]? )?
        (?: \./\w | (?:g\+\+|gcc|clang\+\+|javac?|rustc|cargo|go|tsc|node|npx|chmod) [ ][\w+./-]
          | (?:ba)?sh [ ] \S+\.sh ) ) .*""",
    re.VERBOSE | re.MULTILINE,
)


def find_script(grammar: Grammar, reply: str) -> str:
    """The last block with the most signs of a program that reads its input and prints."""
    reader = Reader(grammar)
    return fences.first_answer(reply, lambda turn: _find(reader, turn))


def _find(reader: Reader, turn: str) -> str:
    grammar = reader.grammar
    ranked = [
        (rank, place, block)
        for place, block in enumerate(fences.blocks(turn))
        if block.label in ("", *grammar.labels) and (rank := _rank(grammar, block))
    ]
    if not ranked:
        return ""
    block = max(ranked, key=lambda each: each[:2])[-1]
    text = block.text
    if len(text) <= LONGEST_BLOCK and not reader.spent:
        parsed = reader.read(block)
        if not parsed.tail and not (parsed.root.has_error and block.label):
            text = parsed.source.decode()
    return text.strip("\n").rstrip() + "\n"


def _rank(grammar: Grammar, block: Block) -> tuple[bool, ...]:
    """Empty for a block that is not code."""
    if not block.text.strip():
        return ()
    text = block.text if block.label else fences.without_prose(block.text, grammar.labels)
    text = _COMMAND.sub("", text)
    signs = [bool(re.search(sign, text)) for sign in grammar.script_signs]
    is_code = fences.looks_like_code(text) or (bool(block.label) and bool(WORD.search(text)))
    if not is_code and not (signs[0] and not grammar.main):
        return ()
    return (*signs, all(signs) or bool(block.label), block.fenced)
