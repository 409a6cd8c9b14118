"""Parsing untrusted text as Python, quietly and without running it."""

import ast
import threading
import warnings

# Python's parser needs some hundred times the text's size in memory.
MAX_PARSED_CHARACTERS = 1_000_000

# `catch_warnings` swaps a global, so two threads must not be inside it at once.
_QUIET = threading.Lock()


def parse(source: str) -> ast.Module | None:
    """The syntax tree, or None where the text is not Python or is too large or deep to parse."""
    if len(source) > MAX_PARSED_CHARACTERS:
        return None
    with _QUIET, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
