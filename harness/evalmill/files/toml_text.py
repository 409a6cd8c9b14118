"""Python's values as the TOML of a sweep."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from numbers import Integral, Real

from evalmill.errors import InputError
from evalmill.wording import cut


def toml_pairs(table: Mapping[str, object]) -> Iterator[str]:
    """TOML has no null, so a key that is None is left out."""
    for key, value in table.items():
        if value is not None:
            yield toml_pair(str(key), value)


def toml_pair(key: str, value: object) -> str:
    name = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key, key)
    return f"{name} = {toml_value(value, key)}"


def toml_value(value: object, key: str) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case Integral():
            return str(int(value))
        case Real():
            return repr(float(value))
        case str() | os.PathLike():
            return json.dumps(os.fspath(value), ensure_ascii=False).replace("\x7f", "\\u007f")
        case Mapping():
            return f"{{ {', '.join(toml_pairs(value))} }}"
        case list() | tuple() | range():
            return f"[{', '.join(toml_value(each, key) for each in value)}]"
    raise InputError(
        f"{cut(str(key))} holds a {type(value).__name__}, which a sweep cannot. Give text, a "
        "number, a list or a dict."
    )
