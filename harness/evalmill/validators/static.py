"""Lint and types."""

import functools
import importlib
import json
import re
import subprocess
import sys
from collections.abc import Sequence

from evalmill.errors import EvalmillError, InputError
from evalmill.files.cache_folder import cache_folder
from evalmill.loop.context import Validator
from evalmill.loop.scope import Scope
from evalmill.validators.combinators import Cost
from evalmill.validators.program import CodeCheck, of_code
from evalmill.validators.tools import require, run_tool
from evalmill.verdict import Issue, Verdict

# Spelt out, because ruff's own defaults change between releases, and a score must not.
DEFAULT_RULES = ("E4", "E7", "E9", "F")

_MOST_ISSUES = 20
_TOO_SLOW = Verdict(False, "timeout", "The program is too complex to check in time.")
# Given as a command, the program stays out of the cache that concurrent checks share. It is joined
# to its flag, because mypy takes an argument that starts with `@` for a file to read.
_MYPY = (
    "import sys; from mypy.main import main; "
    "main(args=[*sys.argv[1:], '--command=' + sys.stdin.buffer.read().decode()])"
)
_MYPY_ERROR = re.compile(r"^<string>:(?:(\d+):)? error: (.*)", re.MULTILINE)
_SILENCER = re.compile(r"#(?=\s*+(?:type:\s*+ignore|mypy:))")


def lint(select: Sequence[str] = DEFAULT_RULES, ignore: Sequence[str] = ()) -> Validator:
    """Ruff finds nothing under the rules in `select`. A `noqa` comment does not help."""
    return of_code(ruff_check(select, ignore), Cost.LINT)


def type_check(*, strict: bool = False) -> Validator:
    """Mypy finds no error, in unannotated functions either. A `type: ignore` does not help."""
    return of_code(mypy_check(strict), Cost.TYPES)


def ruff_check(select: Sequence[str], ignore: Sequence[str]) -> CodeCheck:
    command = _ruff_command(_joined(select), _joined(ignore))

    async def check(code: str, scope: Scope) -> Verdict:
        ending = await run_tool("ruff", command, code)
        if ending is None:
            return _TOO_SLOW
        findings = [
            (each["location"]["row"], f"{each['message']} [{each['code']}]")
            for each in json.loads(ending[1])
        ]
        return _verdict("lint", findings, code)

    return check


def mypy_check(strict: bool) -> CodeCheck:
    require("mypy")

    async def check(code: str, scope: Scope) -> Verdict:
        cache = cache_folder().absolute() / ("mypy-strict" if strict else "mypy")
        command = [
            *(sys.executable, "-I", "-X", "utf8", "-c", _MYPY),
            *("--config-file=", "--no-error-summary"),
            *(f"--cache-dir={cache}", "--no-sqlite-cache", "--no-color-output"),
            *("--no-site-packages", "--ignore-missing-imports"),
            "--strict" if strict else "--check-untyped-defs",
        ]
        # Spoilt, not removed: what closed up over the gap could be another.
        ending = await run_tool("mypy", command, _SILENCER.sub("#!", code))
        if ending is None:
            return _TOO_SLOW
        findings = [(int(line or 1), text) for line, text in _MYPY_ERROR.findall(ending[1])]
        if ending[0] and not findings:
            raise EvalmillError(
                f"mypy failed on something other than the answer: {ending[1][:500]}"
            )
        return _verdict("type_error", findings, code)

    return check


def _joined(rules: Sequence[str]) -> str:
    return rules if isinstance(rules, str) else ",".join(rules)


@functools.lru_cache(maxsize=64)
def _ruff_command(select: str, ignore: str) -> tuple[str, ...]:
    """Tried once on an empty program, so that a wrong rule stops the work before it starts."""
    require("ruff")
    if not re.fullmatch(r"\w[\w,-]*", select) or not re.fullmatch(r"[\w,-]*", ignore):
        raise InputError('lint takes lists of ruff\'s rules, as in select = ["F", "B"].')
    command = (
        importlib.import_module("ruff.__main__").find_ruff_bin(),
        *("check", "--isolated", "--no-cache", "--ignore-noqa", "--output-format=json"),
        f"--target-version=py3{sys.version_info.minor}",
        f"--select={select}",
        *([f"--ignore={ignore}"] if ignore else []),
        *("--stdin-filename=solution.py", "-"),
    )
    tried = subprocess.run(command, input="", capture_output=True, text=True, env={})
    if tried.returncode not in (0, 1) or "Unknown rule" in tried.stderr:
        raise InputError(f"ruff refuses lint's rules: {' '.join(tried.stderr.split())[:300]}")
    return command


def _verdict(kind: str, findings: Sequence[tuple[int, str]], code: str) -> Verdict:
    if not findings:
        return Verdict(True)
    lines = code.split("\n")
    issues = [
        Issue("major", f"Line {row}, `{''.join(lines[row - 1 : row]).strip()[:120]}`: {text[:300]}")
        for row, text in findings[:_MOST_ISSUES]
    ]
    return Verdict(False, kind, issues[0].text, 1 / (1 + len(findings)), issues)
