"""From rows to a DataFrame whose types do not depend on what the rows happen to hold."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = Mapping[str, object]

# What is unknown is NaN in a column of floats, which plots take, and NA in the others.
_DTYPES: dict[object, Any] = {
    **dict.fromkeys((str, str | None), "string"),
    **dict.fromkeys((float, float | None), "float64"),
    int: "int64",
    int | None: "Int64",
    bool: "bool",
    bool | None: "boolean",
}
_SURROGATE = re.compile("[\ud800-\udfff]")


def frame(columns: Columns, rows: Iterable[Mapping[str, object]]) -> "DataFrame":
    """`columns` has each one's Python type. A row may have more keys, or fewer."""
    import pandas

    values: dict[str, list[Any]] = {name: [] for name in columns}
    for row in rows:
        for name, column in values.items():
            column.append(_storable(row.get(name)))
    return pandas.DataFrame(
        {name: pandas.array(values.pop(name), _DTYPES[kind]) for name, kind in columns.items()}
    )


def _storable(value: object) -> object:
    """Arrow, which holds the texts, refuses half of a surrogate pair."""
    if isinstance(value, str) and not value.isascii():
        return _SURROGATE.sub("\ufffd", value)
    return value
