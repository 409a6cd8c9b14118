"""Prompt templates: `{name}` is replaced, and every other brace is left as it is."""

import difflib
import re
from collections.abc import Collection, Mapping

from evalmill.errors import InputError

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LOOKALIKE = re.compile(r"\{\{ *([\w-]+) *\}\}|\{ *([\w-]+)(?:![rsa])? *\}")


def fill_template(template: str, values: Mapping[str, str]) -> str:
    """One pass, so that a placeholder inside a value stays text."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def check_template(
    template: str, *, what: str, names: Collection[str], required: Collection[str] = ()
) -> None:
    """Refuse a misspelt or missing placeholder. `{x}` in a code example is neither."""
    for match in _LOOKALIKE.finditer(template):
        word = (match[1] or match[2]).lower()
        nearest = difflib.get_close_matches(word, names, n=1, cutoff=0.8)
        if nearest and match[0] != f"{{{nearest[0]}}}":
            raise InputError(f"{what} has {match[0]}. Did you mean {{{nearest[0]}}}?")
    for name in required:
        if f"{{{name}}}" not in template:
            known = ", ".join(f"{{{each}}}" for each in names)
            raise InputError(f"{what} must contain {{{name}}}. Its placeholders are {known}.")
