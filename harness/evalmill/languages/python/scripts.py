"""Finding a contest's answer: one block that stands alone, after any number of drafts."""

import builtins
import re
import textwrap
from functools import cache, partial

from evalmill.languages.python.blocks import blocks, turns
from evalmill.languages.python.excerpts import in_excerpts
from evalmill.languages.python.finder import find_program
from evalmill.languages.python.literals import mask
from evalmill.languages.python.statements import Statement, is_definition, is_import, statements
from evalmill.languages.python.syntax import parse
from evalmill.languages.reasoning import answer_part
from evalmill.languages.thinking import after_thinking

_PRINTS = re.compile(r"\b(?:print|write|writelines|stdout)\b")
_READS = re.compile(r"\b(?:input|stdin|open|read|fileinput)\b")
_FEEDS_ITSELF = re.compile(r"\bstdin ?= ?(?:io\.)?StringIO\(['\"]")


def find_script(reply: str, entry_point: str) -> str:
    text = after_thinking(reply).removeprefix("\ufeff").replace("\r\n", "\n")
    return in_excerpts(partial(_script, entry_point=entry_point), text, entry_point)


def _script(text: str, entry_point: str) -> str:
    if parse(text):
        return text
    masked = cache(partial(mask, fences_end_strings=True))
    text = answer_part(text, masked(text), lambda part: "```" in part)
    text = next((turn for turn in turns(text, masked(text)) if turn.strip()), "")
    parts = [part for part in blocks(text, masked(text)) if part.language in ("", "python")]
    parts = [part for part in parts if not _FEEDS_ITSELF.search(part.text)] or parts
    codes = [textwrap.dedent(part.text).rstrip() + "\n" for part in reversed(parts)]
    # A block that shows how to use the program prints too, but reads nothing.
    defines = re.compile(rf"\b(?:def|class)\s++{re.escape(entry_point)}\b")
    for signs in [(defines,)] if entry_point else [(_PRINTS, _READS), (_PRINTS,)]:
        for code, part in zip(codes, reversed(parts), strict=True):
            if all(sign.search(code) for sign in signs) and (part.language or parse(code)):
                return _with_earlier_parts(code, codes[codes.index(code) + 1 :])
    found = find_program(text)
    return found if "```" in text or _PRINTS.search(found) or defines.search(found) else ""


def _with_earlier_parts(code: str, earlier: list[str]) -> str:
    """A reply may explain its functions one block at a time. `earlier` has the nearest first."""
    if not earlier or parse(code) is None:
        return code
    parts, bound = [code], set(dir(builtins))
    lacking: set[str] = set()
    _note_names(code, lacking, bound)
    for block in earlier:
        found = statements(block) if lacking and parse(block) else []
        if any(is_definition(each) and each.names.binds & lacking for each in found):
            quiet = (each for each in found if is_definition(each) or not _acts(each))
            parts.append("".join(each.text for each in quiet))
            _note_names(parts[-1], lacking, bound)
    return "".join(reversed(parts))


def _acts(statement: Statement) -> bool:
    return bool(_PRINTS.search(statement.text) or _READS.search(statement.text)) and (
        not is_import(statement)
    )


def _note_names(code: str, lacking: set[str], bound: set[str]) -> None:
    for names in (each.names for each in statements(code)):
        bound |= names.binds
        lacking -= names.binds
        lacking |= (names.reads | names.reads_later) - bound
