"""Prompt templates: `{name}` is replaced, and nothing is evaluated."""

import re
from collections.abc import Collection, Mapping

from evalmill.errors import InputError
from evalmill.plugins import suggestion

# Also matches `{a.b}`, `{a[0]}` and `{a!r}`, so that they are refused and not sent as they stand.
_PLACEHOLDER = re.compile(r"\{\{([A-Za-z_]\w*)\}\}|\{([A-Za-z_]\w*(?:[.\[!][^{}\s]*)?)\}")


class Template:
    """`{{name}}` gives `{name}`. Other braces, as in JSON or code, are left as they are."""

    def __init__(self, text: str, allowed: Collection[str], *, what: str) -> None:
        self.text = text
        self.names = frozenset(name for _, name in _PLACEHOLDER.findall(text) if name)
        for name in sorted(self.names.difference(allowed)):
            known = ", ".join(f"{{{each}}}" for each in allowed)
            raise InputError(
                f"{what} has an unknown placeholder {{{name}}}.{suggestion(name, allowed)} "
                f"It can use {known}; double the braces around a word to keep them."
            )

    def fill(self, values: Mapping[str, object]) -> str:
        return _PLACEHOLDER.sub(
            lambda match: f"{{{match[1]}}}" if match[1] else str(values[match[2]]), self.text
        )
