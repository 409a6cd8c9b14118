"""Printing, such that a user's or a model's text stays text."""

import json
import re
import sys
from typing import Any

from rich.console import Console

# Control characters but for tab and newline, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(text: str) -> str:
    """The text with everything that a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match.group())[1:-1], text)


def say(message: str) -> None:
    """Tell the user something that is not the command's result."""
    stderr.print(plain(message), soft_wrap=True)


def warn(message: str) -> None:
    stderr.print(plain(f"warning: {message}"), style="yellow", soft_wrap=True)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False) + "\n")
