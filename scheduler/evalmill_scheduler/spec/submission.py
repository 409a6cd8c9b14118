"""The client's side: a sweep TOML and the files that it names, as one request."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from evalmill.benchmarks.loading import installed_benchmarks
from evalmill.errors import InputError
from evalmill.files.text import read_text
from evalmill_scheduler.spec import limits
from evalmill_scheduler.spec.selection import check_upload_size
from evalmill_scheduler.spec.shape import TOO_DEEP
from evalmill_scheduler.spec.tables import parse_tables

# tomllib takes time and memory quadratic in the parts of a dotted key.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_ENDLESS_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{2 * limits.MAX_NESTING}}}")
_SYNTAX_FIXES = (
    (r"[“”‘’]", 'Use straight quotes ("), not curly ones.'),
    (r"[\xa0\u200b\u3000]", "It has an invisible or non-breaking space: type the line again."),
    (r"^\s*(```|~~~)", "Remove the Markdown fence above and below the text."),
    (r"^\s*\{", "It looks like JSON, and a sweep is TOML: key = value."),
    (r"^\s*[\w-]+\s*:", "Write key = value, not key: value."),
    (r"^\s*\[\s*(model|harness|helper)\s*\]\s*$", r"For several, write [[\1]] above each."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"=\s*(\d+,\d|\.\d)", "Write a number as 0.5 or 1000, and a list as [1, 2]."),
    (r'=\s*"[^"]*\\', "In \"double quotes\" a backslash is an escape: use 'single quotes'."),
    (r"=\s*(?!true|false)[A-Za-z./~]", 'Put text in "quotes".'),
)


class Submission(BaseModel):
    """A parsed sweep TOML, and the text of each benchmark file under the name that it uses."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    sweep: dict[str, Any]
    benchmarks: dict[str, str] = {}


def read_submission(path: Path) -> Submission:
    """Read a sweep TOML. Its tables are checked here too, so that no secret is ever sent."""
    text = read_text(path, what="sweep TOML", max_bytes=limits.MAX_SWEEP_BYTES)
    try:
        sweep = {"name": _default_name(path), **_parse_toml(text)}
        names = dict.fromkeys(table.name for table in parse_tables(sweep).benchmarks)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    uploads: dict[str, str] = {}
    for name in names:
        if file := _benchmark_file(name, path.parent):
            most = limits.MAX_UPLOAD_BYTES
            uploads[name] = read_text(file, what="benchmark file", max_bytes=most)
            check_upload_size(uploads)
    return Submission(sweep=sweep, benchmarks=uploads)


def _default_name(path: Path) -> str:
    return "".join(filter(str.isprintable, path.stem)).strip()[: limits.MAX_NAME_LENGTH] or "sweep"


def _benchmark_file(name: str, folder: Path) -> Path | None:
    """None for a bare word that is no file: the cluster may have a plugin of that name."""
    if name in installed_benchmarks() or "\0" in name:
        return None
    file = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)
    return file if re.search(r"[/\\]|\.(jsonl?|gz)$", name) or os.path.isfile(file) else None  # noqa: PTH113


def _parse_toml(text: str) -> dict[str, Any]:
    if _ENDLESS_KEY.search(text):
        raise InputError(TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}. {_syntax_fix(text, error)}") from None
    except ValueError:
        raise InputError("a number has thousands of digits. Use one below 2^63.") from None


def _syntax_fix(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Advice on the faulty line, which is not shown, because it may hold a key."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    if "overwrite a value" in str(error) and "=" in line:
        return "The key is given twice: remove one."
    for pattern, fix in _SYNTAX_FIXES:
        if found := re.search(pattern, line[:500]):
            return found.expand(fix)
    return "Check the quotes and brackets there."
