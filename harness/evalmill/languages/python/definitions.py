"""Which of a reply's definitions of the entry point is its answer."""

import ast
import re
from collections.abc import Collection, Sequence
from enum import IntEnum
from itertools import pairwise

from evalmill.languages.python.literals import mask
from evalmill.languages.python.statements import Statement, is_definition

_RETURNS = re.compile(r"\b(?:return|yield)\b")
_ELIDED = re.compile(r"^[ \t]++\.\.\.[ \t#]*+$", re.MULTILINE)


class Standing(IntEnum):
    """How much a definition looks like an answer, and not like a quotation of part of one."""

    PASSING_MENTION = 0
    STUB = 1
    BROKEN = 2
    PARTIAL = 3
    WHOLE = 4


def choose_definition(
    found: Sequence[Statement], entry_point: str, finished_blocks: Collection[int]
) -> tuple[Statement, Standing] | None:
    """The last of the best standing: a correction replaces its draft, and an excerpt does not."""
    ranked = [
        (_standing(statement, entry_point, statement.block in finished_blocks), index)
        for index, statement in enumerate(found)
        if entry_point in statement.names.binds and not is_main_guard(statement)
    ]
    if not ranked:
        return None
    standing, index = max(ranked)
    return found[index], standing


def without_repeats(
    found: Sequence[Statement], entry_point: str, in_prompt: int, last_block: int
) -> list[Statement]:
    """A completion's first definition is its answer, and what it defines again only runs on.

    The first `in_prompt` definitions are not its own. One past `last_block` is in a chat's fence.
    """
    defining = [each for each in found if is_definition(each) or _sets(each) or not each.node]
    own = [each for each in defining if entry_point in each.names.binds][in_prompt:]
    first = next((each for each, then in pairwise(own) if _answers(each, then, entry_point)), None)
    if first is None or first.block > last_block:
        return list(found)
    place, taken, repeats = defining.index(first), set[str](), set()
    for index, each in enumerate(defining):
        if index > place and not taken.isdisjoint(each.names.binds):
            repeats.add(each)
        elif each.node or each is first:
            taken |= each.names.binds
    return [each for each in found if each not in repeats]


def _sets(statement: Statement) -> bool:
    """One that reads what it binds, as a wrapper does, builds on the earlier value."""
    names = statement.names
    return isinstance(statement.node, ast.Assign) and names.binds.isdisjoint(names.reads)


def _answers(definition: Statement, following: Statement, entry_point: str) -> bool:
    """A chat's first words, joined to the prompt, also make a function that returns nothing."""
    least = Standing.PARTIAL if following.block == definition.block else Standing.WHOLE
    return _standing(definition, entry_point, finished=True) >= least


def is_main_guard(statement: Statement) -> bool:
    match statement.node:
        case ast.If(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]), orelse=[]):
            return any(getattr(side, "id", "") == "__name__" for side in (left, right))
    return False


def _standing(statement: Statement, entry_point: str, finished: bool) -> Standing:
    node = statement.node
    if isinstance(node, ast.Import | ast.ImportFrom) or entry_point in statement.names.reads:
        return Standing.PASSING_MENTION
    if isinstance(node, ast.FunctionDef) and all(map(_is_filler, node.body)):
        return Standing.STUB
    if isinstance(node, ast.Assign | ast.AnnAssign):
        is_function = isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute)
        return Standing.WHOLE if is_function else Standing.PARTIAL
    masked = mask(statement.text)
    whole = _RETURNS.search(masked) and not _ELIDED.search(masked)
    if node is None:
        # In a finished block the mistake is the model's; elsewhere the reply was cut short.
        return Standing.WHOLE if whole and finished else Standing.BROKEN
    return Standing.WHOLE if whole else Standing.PARTIAL


def _is_filler(node: ast.stmt) -> bool:
    match node:
        case ast.Pass() | ast.Import() | ast.ImportFrom() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Raise(exc=ast.Name(id=name) | ast.Call(func=ast.Name(id=name))):
            return name == "NotImplementedError"
    return False
