"""The program in a reply, and whether it is Python at all."""

import ast
import warnings
from collections.abc import Awaitable, Callable

from evalmill.concurrency import off_loop_if_long
from evalmill.errors import InputError
from evalmill.languages import PYTHON, language_named
from evalmill.languages.python import find_program
from evalmill.languages.python.syntax import MAX_PARSED_CHARACTERS
from evalmill.loop.context import Validator
from evalmill.loop.scope import Scope
from evalmill.validators.combinators import BuiltInValidator, Cost
from evalmill.verdict import Verdict

FindCode = Callable[[str], Awaitable[str]]
CodeCheck = Callable[[str, Scope], Awaitable[Verdict]]

_FILE = "evalmill-answer"


def no_code(title: str) -> Verdict:
    return Verdict(False, "no_code", f"The reply has no {title} code.")


def require_python(language: str, what: str, fix: str) -> None:
    if language != PYTHON:
        raise InputError(f"{what} is only for Python, not {language_named(language).title}. {fix}")


def code_in(reply: str) -> str:
    """The reply's Python blocks in order, or its longest unlabelled one, or the reply itself."""
    return find_program(reply)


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
    return no_code("Python") if all(map(_is_prose, tree.body)) else Verdict(True)


def _is_prose(statement: ast.stmt) -> bool:
    """ "Sorry" and "Answer: no" both parse."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not any(
        isinstance(node, ast.Call) for node in ast.walk(statement)
    )
