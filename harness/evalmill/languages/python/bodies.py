"""A completion that is a function's body, and has lost its indentation.

Servers strip the white space before its first line, and other tools dedent all of it.
"""

import ast
import re
import textwrap
from itertools import pairwise

from evalmill.languages.python.literals import mask
from evalmill.languages.python.statements import is_prose
from evalmill.languages.python.syntax import parse

# A line at the left margin that does not go on with the statement above it.
_STATEMENT = re.compile(
    r"^(?<!\\\n)(?![\s#)\]}]|(?:else|elif|except|finally)\b)(?=.)", re.MULTILINE
)
_DEFINITION = re.compile(r"(?:async[ \t]++)?def\b|class\b|@")
_IMPORT = re.compile(r"(?:import|from)\b")
_RETURNS = re.compile(r"(?:^|[:;])[ \t]*+(?:return|yield)\b", re.MULTILINE)
_RETURN = re.compile(r"return\b")
_FIRST_CODE = re.compile(r"^([ \t]*+)[^\s#]", re.MULTILINE)
_OPENS_A_BLOCK = re.compile(r"(?:if|for|while|try|with|match|async)\b.*:[ \t#]*+$", re.MULTILINE)


def margin_after(prompt: str) -> str:
    """The indentation of the prompt's next statement, or "" if it ends outside a function."""
    lines = (line.rstrip("# \t") for line in reversed(mask(prompt).split("\n")))
    last = next(filter(None, lines), "")
    margin = last[: len(last) - len(last.lstrip())]
    return margin + "    " if last.endswith(":") else margin


def put_in_place(prompt: str, body: str, entry_point: str) -> str | None:
    """The prompt with the body inside its function, or None unless it is such a lost body."""
    masked = mask(body)
    first = _FIRST_CODE.search(masked)
    if first is None or not (margin := margin_after(prompt)):
        return None
    # Some tokenizers drop only the first space.
    if first[1] not in ("", margin[:-1]):
        return None
    if not prompt.rstrip(" \t").endswith(("\n", ":", '"""', "'''")):
        return None  # The completion finishes the prompt's last line.
    above, body, masked = body[: first.start()], body[first.end(1) :], masked[first.end(1) :]
    starts = [each.start() for each in _STATEMENT.finditer(masked)]
    if not starts or starts[0]:
        return None
    cuts = [0, *(start for last, start in pairwise(starts) if masked[last] != "@"), len(body)]
    head = prompt.rstrip() + "\n" + textwrap.indent(above, margin)
    opening, rest = body[: cuts[1]], body[cuts[1] :]
    alone = parse(opening)
    if alone is None or first[1]:
        if whole := _with_first_line_indented(opening, margin):
            return head + whole + rest
        return head + margin + body if _OPENS_A_BLOCK.match(masked) else None
    own = _own_statements([masked[start:end] for start, end in pairwise(cuts)], body, entry_point)
    returning = [each for each in own if _returns(each)]
    if not _is_a_body(own, returning, alone, entry_point):
        return None
    # One statement whose block is deep enough already is all of the body, and the rest runs on.
    deep = _OPENS_A_BLOCK.match(masked) and returning in ([], own[:1])
    if deep and parse(f"if 1:\n{margin}{opening}"):
        return head + margin + body
    end = sum(map(len, own))
    if not returning and _defines(masked[end:], entry_point):
        return None  # A program may set its constants before it defines the function.
    return head + textwrap.indent(body[:end], margin) + body[end:]


def _own_statements(masked: list[str], body: str, entry_point: str) -> list[str]:
    """A dedented body ends with its `return`, before prose, or where its name is defined again."""
    start, acts = 0, False
    for index, each in enumerate(masked):
        if _RETURN.match(each):
            return masked[: index + 1]
        if acts and (_defines(each, entry_point) or each.startswith("if __name__")):
            return masked[:index]
        if index and is_prose(each) and not parse(body[start : start + len(each)]):
            return masked[:index]
        start += len(each)
        acts = acts or not (_DEFINITION.match(each) or _IMPORT.match(each))
    return masked


def _returns(masked: str) -> bool:
    """Whether the statement does so itself, and not just a function that it defines."""
    inside: int | None = None
    for line in masked.split("\n"):
        if not (code := line.lstrip(" \t")) or code.startswith(("#", ")")):
            continue
        depth = len(line) - len(code)
        if inside is None or depth <= inside:
            inside = depth if _DEFINITION.match(code) else None
            if inside is None and _RETURNS.search(line):
                return True
    return False


def _defines(statement: str, name: str) -> bool:
    return bool(re.match(rf"(?:(?:async +)?def|class) +{re.escape(name)}\b", statement))


def _with_first_line_indented(statement: str, margin: str) -> str | None:
    """The lines below the first tell its indentation, which need not be the prompt's."""
    if parse(f"if 1:\n{margin}{statement}"):
        return margin + statement
    indents = [each[1] for each in _FIRST_CODE.finditer(mask(statement)) if each[1]]
    own = min(indents, key=len, default="")
    if own and parse(f"if 1:\n{own}{statement}"):
        return textwrap.indent(textwrap.dedent(own + statement), margin)
    return None


def _is_a_body(own: list[str], returning: list[str], first: ast.Module, entry_point: str) -> bool:
    """It returns outside any function. Or it returns nothing, and is not a program or a demo."""
    name = re.compile(rf"\b{re.escape(entry_point)}\b")
    if returning:
        return not any(_defines(each, entry_point) for each in own) or any(
            map(name.search, returning)
        )
    match first.body:
        case [ast.Expr(value=ast.Call())]:
            pass
        case [ast.Expr() | ast.AnnAssign(value=None)]:
            return False  # "Sorry" parses.
    is_a_program = any(name.search(each) or _DEFINITION.match(each) for each in own)
    return not is_a_program and not all(map(_IMPORT.match, own))
