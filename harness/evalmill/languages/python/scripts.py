"""Finding a contest's answer: one block that stands alone, after any number of drafts."""

import re
import textwrap

from evalmill.languages.python.blocks import blocks, turns
from evalmill.languages.python.finder import find_program
from evalmill.languages.python.literals import mask
from evalmill.languages.python.syntax import parse
from evalmill.languages.reasoning import answer_part

_PRINTS = re.compile(r"\b(?:print|write|writelines|stdout)\b")
_READS = re.compile(r"\b(?:input|stdin|open|read|fileinput)\b")


def find_script(reply: str, entry_point: str) -> str:
    text = reply.removeprefix("\ufeff").replace("\r\n", "\n")
    if parse(text):
        return text
    text = answer_part(text, _masked(text), lambda part: "```" in part)
    text = next((turn for turn in turns(text, _masked(text)) if turn.strip()), "")
    parts = [part for part in blocks(text, _masked(text)) if part.language in ("", "python")]
    codes = [textwrap.dedent(part.text).rstrip() + "\n" for part in reversed(parts)]
    # A block that shows how to use the program prints too, but reads nothing.
    defines = re.compile(rf"\b(?:def|class)\s++{re.escape(entry_point)}\b")
    for signs in [(defines,)] if entry_point else [(_PRINTS, _READS), (_PRINTS,)]:
        for code, part in zip(codes, reversed(parts), strict=True):
            if all(sign.search(code) for sign in signs) and (part.language or parse(code)):
                return code
    found = find_program(text)
    return found if "```" in text or _PRINTS.search(found) or defines.search(found) else ""


def _masked(text: str) -> str:
    return mask(text, fences_end_strings=True)
