"""From a reply to the program that is graded."""

import ast
import html
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from evalmill.languages.python.blocks import CodeBlock, blocks, ends_in_a_comment, turns
from evalmill.languages.python.bodies import margin_after, put_in_place
from evalmill.languages.python.definitions import Standing, choose_definition, without_repeats
from evalmill.languages.python.excerpts import in_excerpts
from evalmill.languages.python.literals import mask
from evalmill.languages.python.pruning import prune
from evalmill.languages.python.statements import (
    Reader,
    Statement,
    is_code,
    is_future_import,
    statements,
)
from evalmill.languages.python.syntax import parse
from evalmill.languages.reasoning import answer_part, without_reasoning
from evalmill.languages.thinking import after_thinking
from evalmill.settings import GradingSettings

# Both start with fixed text, which `re` skips to. An anchor it would try at every character.
_QUOTE_MARKS = re.compile(r"\n[ \t]*+(?:>>>|\.\.\.|>)(?: |$)", re.MULTILINE)
_QUOTE_FENCE = re.compile(r"python$(?<=^('{3}|\"{3})python)", re.MULTILINE)
_RETURN_LINE = re.compile(r"\breturn\b")


@dataclass(frozen=True)
class _Program:
    """One reading of a reply. `standing` is that of its entry point, and None if it has none."""

    text: str
    standing: Standing | None = None
    parses: bool = False

    @property
    def is_answer(self) -> bool:
        return self.parses and self.standing == Standing.WHOLE


class _First(NamedTuple):
    """Where a completion's own definitions start, and the block that it opens with."""

    in_prompt: int
    block: int = 0

    @classmethod
    def after(cls, prompt: str, entry_point: str, has_body: bool, block: int = 0) -> "_First":
        defines = rf"(?m)^(?:(?:async +)?def|class) +{re.escape(entry_point)}\b"
        return cls(max(len(re.findall(defines, mask(prompt))) - has_body, 0), block)


def find_function(
    reply: str, prompt: str, entry_point: str, continues: bool, settings: GradingSettings
) -> str:
    """The program in a reply, or "" if it has none. `continues`: the reply follows the prompt.

    Code that is broken comes back broken, so that its verdict is a syntax error.
    """
    if not reply.strip():
        return ""
    if settings.as_is:
        code = prompt + reply if continues else reply
    else:
        extract = partial(_extract, prompt=prompt if continues else None, entry_point=entry_point)
        code = in_excerpts(extract, _normalised(reply), entry_point)
    if code and settings.with_prompt and not continues:
        return _after_preamble(code, prompt, entry_point)
    return code


def find_program(reply: str) -> str:
    """The reply's Python blocks in order, or its longest unlabelled one, or the reply itself."""
    return in_excerpts(_program, _normalised(reply))


def _program(text: str) -> str:
    if parse(text):
        return text
    plain = _fenced(text, cache(mask))
    if plain.strip() and parse(plain):
        return plain
    other = _fenced(text, cache(partial(mask, fences_end_strings=True)))
    return other if other.strip() and (parse(other) or not plain.strip()) else plain


def _fenced(reply: str, masked: Callable[[str], str]) -> str:
    text, inside = answer_part(reply, masked(reply), lambda part: "```" in part), False
    _, *rest = blocks(text, masked(text))
    paired = [part for part in rest if (inside := bool(part.language) or not inside)]
    codes = [(part.language, textwrap.dedent(part.text).rstrip() + "\n") for part in paired]
    python = "\n".join(code for language, code in codes if language == "python")
    unlabelled = (code for language, code in codes if not language)
    return python or max(unlabelled, key=len, default="" if rest else text)


def _normalised(reply: str) -> str:
    text = after_thinking(reply).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _extract(reply: str, prompt: str | None, entry_point: str) -> str:
    """The plain reading stands unless it gives no answer and one of a few others does."""
    if prompt and prompt.endswith(('"""', "'''")) and not reply.startswith("\n"):
        prompt += "\n"  # Nothing goes on in a docstring's last line.
    plain: _Program | None = None
    for program in _readings(reply, prompt, entry_point):
        if program.is_answer:
            return program.text
        plain = plain or program
    return plain.text if plain else ""


def _readings(reply: str, prompt: str | None, entry_point: str) -> Iterator[_Program]:
    reader = Reader()
    tree = reader.parse(whole := (prompt or "") + reply)
    # The parser lets a body that lost its indentation pass.
    is_program = tree and not any(map(_is_return, tree.body))
    if is_program and prompt is not None and put_in_place(prompt, reply, entry_point):
        is_program = False
    if tree and is_program and not (ends_in_a_comment(reply) or _QUOTE_FENCE.search(reply)):
        if prompt is not None and not (_has_body(reply) or any(map(is_code, statements(reply)))):
            return
        if _is_bare_answer(whole, tree, entry_point):
            yield _Program(whole)
        else:
            first = None if prompt is None else _First.after(prompt, entry_point, _has_body(reply))
            yield _assemble(reader, [CodeBlock(whole, "", closed=False)], entry_point, first)
        return
    seen = set()
    for text, fences_end_strings in _spellings(reply, entry_point):
        parts = tuple(_answering_turn(text, entry_point, prompt, fences_end_strings))
        if parts in seen:
            continue
        seen.add(parts)
        if prompt is None:
            yield _assemble(reader, parts, entry_point)
        else:
            yield from _continuations(reader, prompt, parts, entry_point)


def _is_return(node: ast.stmt | None) -> bool:
    return isinstance(node, ast.Return)


def _is_bare_answer(text: str, tree: ast.Module, entry_point: str) -> bool:
    """The usual case, told without a walk of the tree: imports, helpers, then the entry point."""
    match tree.body:
        case [*above, ast.FunctionDef(name=name, lineno=line)] if name == entry_point:
            preamble = "\n".join(text.split("\n", line)[: line - 1])
            return (
                all(
                    isinstance(each, ast.Import | ast.ImportFrom | ast.FunctionDef)
                    for each in above
                )
                and entry_point not in preamble
                and "test" not in preamble
            )
    return False


def _spellings(reply: str, entry_point: str) -> Iterator[tuple[str, bool]]:
    yield reply, False
    yield reply, True
    if opening := _QUOTE_FENCE.search(reply):
        yield re.sub(rf"(?m)^{opening[1]}(?=(?:python)?$)", "```", reply), False
    if "<code" in reply:
        yield html.unescape(reply), False
    # A block quote or an interpreter's transcript.
    yield _QUOTE_MARKS.sub("\n", "\n" + reply)[1:], False
    # Code inside a sentence, with or without backticks.
    mid_line = rf"(?<=[^\s`])[ ]?(?=def {re.escape(entry_point)}\()"
    fenced = re.sub(r"`(?<!``)`?(?!`)", "\n```\n", reply)
    yield re.sub(mid_line, "\n", fenced) if f"def {entry_point}(" in fenced else fenced, False


def _answering_turn(
    reply: str, entry_point: str, prompt: str | None, fences_end_strings: bool
) -> list[CodeBlock]:
    masked = cache(partial(mask, fences_end_strings=fences_end_strings))

    def goes_on(turn: str) -> bool:
        return prompt is not None and bool(
            _has_body(turn) or put_in_place(prompt, turn, entry_point)
        )

    text = without_reasoning(reply, masked(reply))
    defines = re.compile(rf"\bdef\s++{re.escape(entry_point)}\b|\b{re.escape(entry_point)} ?=")
    said = [turn for turn in turns(text, masked(text)) if turn.strip()]
    answers = (turn for turn in said if len(said) == 1 or defines.search(turn) or goes_on(turn))
    turn = next(answers, None) or "\n".join(said)
    return list(blocks(turn, masked(turn)))


def _has_body(text: str) -> bool:
    """Whether the text goes on inside a function."""
    lines = (line for line in mask(text).split("\n") if line.strip(" \t#"))
    return next(lines, "").startswith((" ", "\t", "return"))


def _continuations(
    reader: Reader, prompt: str, parts: Sequence[CodeBlock], entry_point: str
) -> Iterator[_Program]:
    """The reply joined to its prompt: as it stands, then with a misplaced body put in place."""
    completed = _First.after(prompt, entry_point, has_body=True)
    if joined := put_in_place(prompt, parts[0].text, entry_point):
        placed = _assemble(
            reader, [replace(parts[0], text=joined), *parts[1:]], entry_point, completed
        )
        yield placed
        if placed.parses:
            return
    alone = _assemble(reader, parts, entry_point)
    if not alone.text and not _has_body(parts[0].text):
        yield alone
        return
    if alone.standing is not None and not _has_body(parts[0].text):
        first = _First.after(prompt, entry_point, has_body=False, block=1)
        yield _assemble(reader, [CodeBlock(prompt, "", closed=True), *parts], entry_point, first)
        return
    bodies = (index for index, part in enumerate(parts) if _RETURN_LINE.search(mask(part.text)))
    index = 0 if _has_body(parts[0].text) else next(bodies, 0)
    body = parts[index]
    head, margin = prompt.rstrip() + "\n", margin_after(prompt)
    for joined in (
        put_in_place(prompt, body.text, entry_point) if index else None,
        prompt + body.text,
        head + margin + body.text.lstrip(),
        head + textwrap.indent(textwrap.dedent(body.text), margin),
    ):
        if joined is not None:
            whole = [*parts[:index], replace(body, text=joined), *parts[index + 1 :]]
            yield _assemble(reader, whole, entry_point, completed)


def _assemble(
    reader: Reader, parts: Sequence[CodeBlock], entry_point: str, first: _First | None = None
) -> _Program:
    found = written = [
        statement
        for index, part in enumerate(parts)
        for statement in reader.statements(part.text, index)
        # Python under a wrong label is still Python, but another language is not broken Python.
        if statement.node or part.language in ("", "python")
    ]
    if first is not None:
        found = without_repeats(found, entry_point, *first)
    finished = {index for index, part in enumerate(parts) if part.closed and part.language}
    chosen = choose_definition(found, entry_point, finished)
    if chosen is None:
        return _Program(_without_entry_point(parts, found))
    answer, standing = chosen
    kept = prune(found, answer, entry_point)
    home = parts[answer.block].text
    text = "".join(each.text for each in sorted(kept, key=lambda each: not is_future_import(each)))
    if kept == [each for each in written if each.block == answer.block] and reader.parse(home):
        text = home
    parses = all(each.node and not _is_return(each.node) for each in kept)
    return _Program(text, standing, parses)


def _without_entry_point(parts: Sequence[CodeBlock], found: Sequence[Statement]) -> str:
    """Enough of the code for the right verdict: a syntax error, or else a missing entry point."""
    code = [
        each for each in found if is_code(each) and parts[each.block].language in ("", "python")
    ]
    for statement in code:
        if statement.node is None or _is_return(statement.node):
            return parts[statement.block].text
    if not code:
        labelled = (part.text for part in parts if part.language == "python" and part.text.strip())
        return next((text for text in labelled if parse(text) is None), "")
    inert = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    kept = [
        each.text
        if isinstance(each.node, inert) or (each.names.binds and not each.names.reads)
        else textwrap.indent(each.text, "# ")
        for each in code
    ]
    return "".join(kept)


def _after_preamble(code: str, prompt: str, entry_point: str) -> str:
    """The prompt's imports and helpers, then the code."""
    preamble = [
        each
        for each in statements(prompt)
        if each.node and each.names.binds and entry_point not in each.names.binds
    ]
    if not preamble:
        return code
    if "__future__" not in code or parse(code) is None:
        return "".join(each.text for each in preamble) + "\n\n" + code
    together = sorted(preamble + statements(code), key=lambda each: not is_future_import(each))
    return "".join(each.text for each in together)
