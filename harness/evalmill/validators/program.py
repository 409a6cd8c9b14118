"""The program in a reply, and whether it is Python at all."""

import ast
import re
import textwrap
import warnings
from collections.abc import Awaitable, Callable, Iterator

from evalmill.concurrency import off_loop_if_long
from evalmill.languages.python.syntax import MAX_PARSED_CHARACTERS, parse
from evalmill.loop.context import Validator
from evalmill.loop.scope import Scope
from evalmill.validators.combinators import BuiltInValidator, Cost
from evalmill.validators.reasoning import after_reasoning
from evalmill.verdict import Verdict

FindCode = Callable[[str], Awaitable[str]]
CodeCheck = Callable[[str, Scope], Awaitable[Verdict]]

NO_CODE = Verdict(False, "no_code", "The reply has no Python code.")

_OPENING = re.compile(r"(?P<before>[^`~]*+)(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<language>\w*+)[^`]*")
_PYTHON = re.compile(r"(?:python|py)[0-9]*", re.IGNORECASE)
_FILE = "evalmill-answer"


def code_in(reply: str) -> str:
    """The reply's Python blocks in order, or its longest unlabelled one, or the reply itself."""
    text = reply.removeprefix("\ufeff").replace("\r\n", "\n")
    if "```" not in text and "~~~" not in text and "think" not in text:
        return text
    if parse(text):
        return text
    text = after_reasoning(text)
    blocks = list(_fenced(text))
    if not blocks:
        return text
    python = [code for language, code in blocks if _PYTHON.fullmatch(language)]
    unlabelled = [code for language, code in blocks if not language]
    return "\n".join(python) or max(unlabelled, key=len, default="")


def _fenced(text: str) -> Iterator[tuple[str, str]]:
    """Each block's language and content. A fence indented further than its opening is content."""
    lines = iter(text.split("\n"))
    for line in lines:
        opening = _OPENING.fullmatch(line)
        if not opening or (opening["before"].strip() and line.split()[-1][0] not in "`~"):
            continue
        body = []
        for inner in lines:
            indent = len(inner) - len(inner.lstrip())
            if inner.lstrip().startswith(opening["fence"]) and indent <= len(opening["before"]):
                break
            code = inner.rstrip().removesuffix(opening["fence"])
            if code.strip() and code != inner.rstrip() and not re.search("```|~~~|#", code):
                body.append(code)
                break
            body.append(inner)
        yield opening["language"], textwrap.dedent("\n".join(body)) + "\n"


async def plain_code(reply: str) -> str:
    return await off_loop_if_long(code_in, reply)


def of_code(check: CodeCheck, cost: Cost, find: FindCode = plain_code) -> Validator:
    """A validator that gives `check` the reply's program, once that is known to compile."""

    async def work(output: str, scope: Scope) -> Verdict:
        code = await find(output)
        verdict = await off_loop_if_long(syntax_verdict, code)
        return await check(code, scope) if verdict.passed else verdict

    return BuiltInValidator(work, cost)


def python_syntax() -> Validator:
    """The code compiles. Nothing is run."""
    return of_code(compiled, Cost.PARSE)


async def compiled(code: str, scope: Scope) -> Verdict:
    return Verdict(True)


def syntax_verdict(code: str) -> Verdict:
    if len(code) > MAX_PARSED_CHARACTERS:
        return Verdict(False, "syntax_error", "The program is too long to parse.")
    # Not `catch_warnings`, which is unsafe among threads. This filter matches our file name only.
    warnings.filterwarnings("ignore", module=_FILE)
    try:
        tree = ast.parse(code, _FILE)
        # The parser alone accepts a `return` outside a function.
        compile(code, _FILE, "exec", dont_inherit=True)
    except SyntaxError as error:
        lines = code.split("\n")
        where = ""
        if error.lineno and error.lineno <= len(lines):
            where = f"\nLine {error.lineno}: {lines[error.lineno - 1].strip()[:200]}"
        return Verdict(False, "syntax_error", f"{type(error).__name__}: {error.msg}{where}")
    except (RecursionError, MemoryError, OverflowError):
        return Verdict(False, "syntax_error", "The program is nested too deeply to parse.")
    except ValueError as error:
        return Verdict(False, "syntax_error", f"SyntaxError: {error}")
    return NO_CODE if all(map(_is_prose, tree.body)) else Verdict(True)


def _is_prose(statement: ast.stmt) -> bool:
    """ "Sorry" and "Answer: no" both parse."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not any(
        isinstance(node, ast.Call) for node in ast.walk(statement)
    )
