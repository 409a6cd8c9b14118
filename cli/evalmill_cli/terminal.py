"""Printing, such that a user's or a model's text stays text."""

import json
import sys
from typing import Any

from rich.console import Console

from evalmill.wording import plain

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(message: str) -> None:
    """Tell the user something that is not the command's result."""
    stderr.print(plain(message), soft_wrap=True)


def warn(message: str) -> None:
    stderr.print(plain(f"warning: {message}"), style="yellow", soft_wrap=True)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False) + "\n")
