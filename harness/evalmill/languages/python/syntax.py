"""Parsing untrusted text as Python, quietly and without running it."""

import ast
import keyword
import re
import sys
import threading
import warnings

# Python's parser needs some hundred times the text's size in memory.
MAX_PARSED_CHARACTERS = 1_000_000
_BYTES_A_CHARACTER, _SPARE_BYTES = 1000, 16 << 20

# It opens with two names in a row, or has a backtick before any string or comment. The parser takes
# far longer to refuse such a text, since it works out what to say.
_NAME = rf"(?!(?:{'|'.join([*keyword.kwlist, *keyword.softkwlist])})[ ])[A-Za-z]++[ ]"
_NEVER_PYTHON = re.compile(rf"""[\s*-]*+ {_NAME}{_NAME} | [^"'\#`]*+ `""", re.VERBOSE)

# `catch_warnings` swaps a global, so two threads must not be inside it at once.
_QUIET = threading.Lock()


def parse(source: str) -> ast.Module | None:
    """The syntax tree, or None where the text is not Python or is too large or deep to parse."""
    if len(source) > MAX_PARSED_CHARACTERS or _NEVER_PYTHON.match(source):
        return None
    with _QUIET, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            return None
        except MemoryError:
            # The parser says this of deep nesting too. If the host is short, so is this.
            bytes(_BYTES_A_CHARACTER * len(source) + _SPARE_BYTES)
            return None


def syntax_error(source: str) -> str:
    """Why `parse` gave None."""
    if len(source) <= MAX_PARSED_CHARACTERS:
        with _QUIET, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                ast.parse(source)
            except SyntaxError as error:
                return f"its line {error.lineno}: {error.msg}"
            except (ValueError, RecursionError, MemoryError) as error:
                return str(error) or "it is nested too deeply"
    return f"it is longer than the limit of {MAX_PARSED_CHARACTERS:,} characters"


def normal_form(code: str, version: str) -> str | None:
    same_grammar = version.split(".")[:2] == list(map(str, sys.version_info[:2]))
    tree = parse(code) if same_grammar and len(code) < 20_000 else None
    try:
        return None if tree is None else ast.dump(tree)
    except (RecursionError, ValueError):
        return None
