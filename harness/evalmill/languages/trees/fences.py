"""Cutting a reply into blocks, without its reasoning, its special tokens and its prose."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from evalmill.languages.python.blocks import turns
from evalmill.languages.python.literals import mask
from evalmill.languages.reasoning import answer_part

_MOST_TURNS = 8
_TAG = r"(?:code|pre|solution|answer|final_answer|response)"
_FENCE = re.compile(
    rf"""
      ^ (?P<indent>[ \t]*+) (?: `{{3,}}+ | ~{{3,}}+(?=[ \t]*+[\w+]*+[ \t]*+$) )
        (?: [ \t]*+ \{{?\.? (?P<label>[\w+\#-]++) (?: [ \t]++(?=[^\n]*[;{{(]) | [^\n`]*+ ) )?
    | (?<!`) `{{3,}}+ (?P<stuck>[\w+\#-]*+) [ \t]*+ $
    | ^ [ \t]*+ (?P<tag> (?:<{_TAG}(?:[ ][^<>\n]{{0,80}})?>){{1,3}} | \[(?:CODE|BEGIN)\] )
    | (?: </{_TAG}> ){{1,3}} [ \t]*+ $ | ^ \[(?:/CODE|DONE|END)\]
    """,
    re.VERBOSE | re.MULTILINE,
)
_COMMENT_LINE = re.compile(r"[ \t]*+(?://|\*(?!\*)|#(?!#))")
_PROSE = re.compile(
    r"""^ (?! .* (?: [;{}] [ \t]*+ $ | \*/ | /\* ) )
    (?: (?: \#{2,6}[ ] | \*\* | [ ]{0,3} (?:[-*]|\d{1,2}\.) [ ] (?=[A-Z`*]) | >[ ] | `\w ) .*
      | ---+
      | (?!None$) (?: [A-Z][a-z'’]*+ | OK )
        (?: [,:!.]? [ ] [^\s=(<\[]++ [ ] [^\s=] .* | ,? (?:[ ]\w++)? (?: [.:!?]++ (?:[ ].*)? )? )
      | [a-z]++ (?: ,? [ ] [a-z'’]++ ){2} [^=$|\n]* [.:!?] ) [ \t]*+ $""",
    re.VERBOSE | re.MULTILINE,
)
_LIKE_CODE = re.compile(r"[;{}][ \t]*+$|\w\(.{0,200}\)[ \t]*+$|\$[\w{(]|^\s{0,80}return\b", re.M)


@dataclass(frozen=True)
class Block:
    """Text between fences, or outside them. `label` is "" if no fence gave one."""

    text: str
    label: str
    fenced: bool


def first_answer(reply: str, find: Callable[[str], str]) -> str:
    """What `find` makes of the first turn that has code. After that one, a model only rambles."""

    @cache
    def answer(text: str) -> str:
        spoken = (turn for turn in turns(text, _mask(text)) if turn.strip())
        return next(filter(None, map(find, islice(spoken, _MOST_TURNS))), "")

    text = plain(reply)
    return answer(answer_part(text, _mask(text), answer))


def plain(text: str) -> str:
    """Text that can be encoded, with one sort of line end."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").encode(errors="replace").decode()


def _mask(text: str) -> str:
    return mask(text, fences_end_strings=True)


def blocks(text: str) -> Iterator[Block]:
    """Every stretch between fences, even an empty one, since models drop and double fences."""
    start, label, fenced, indent = 0, "", False, 0
    for fence in _FENCE.finditer(text):
        if fence["stuck"] is not None:
            line = text.rfind("\n", 0, fence.start()) + 1
            if _COMMENT_LINE.match(text, line):
                continue
        yield _block(text[start : fence.start()], label, fenced, indent)
        label = (fence["label"] or fence["stuck"] or "").lower()
        fenced = bool(label or fence["tag"]) or not fenced
        start, indent = fence.end(), len(fence["indent"] or "") if fenced else 0
    yield _block(text[start:], label, fenced, indent)


def _block(text: str, label: str, fenced: bool, indent: int) -> Block:
    if indent:
        text = text.replace("\n" + " " * indent, "\n")
    bare = text.strip()
    if not fenced and bare.count("`") == 2 and bare[0] == bare[-1] == "`":
        text = bare[1:-1]
    return Block(text, label, fenced)


def without_prose(text: str, labels: tuple[str, ...]) -> str:
    """The text without the lines that read as sentences, or as a label whose fence is gone."""
    first, _, rest = text.lstrip().partition("\n")
    return _PROSE.sub("", rest if first.lower() in labels else text)


def without_outer_prose(text: str, labels: tuple[str, ...]) -> str:
    """Between lines of code, a sentence may be text that the program prints."""
    lines = text.split("\n")
    code = [place for place, line in enumerate(lines) if without_prose(line, labels).strip()]
    return "\n".join(lines[code[0] : code[-1] + 1]) if code else ""


def looks_like_code(text: str) -> bool:
    return bool(_LIKE_CODE.search(text))
