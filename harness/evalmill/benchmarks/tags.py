"""The tags of a row of any shape. They only describe it, so no value of theirs is an error."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from itertools import islice

from evalmill.files.json_records import Record
from evalmill.wording import cut, plain

_FIELDS = ("difficulty", "category", "topic", "platform", "date")
_MOST = 20


def own_tags(record: Record) -> dict[str, str]:
    """Some well-known fields, and the keys of `tags`. Each word of a list there is a tag too."""
    given = record.fields.get("tags")
    if isinstance(given, list):
        given = {each: "yes" for each in given if isinstance(each, str)}
    found = {key: record.fields.get(key) for key in _FIELDS}
    found |= islice(given.items(), _MOST) if isinstance(given, Mapping) else ()
    tags = {_text(key): _text(value) for key, value in found.items()}
    return {key: value for key, value in tags.items() if key and value}


def _text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return plain(cut(str(value).strip())) if isinstance(value, str | int | float) else ""


def month_of(day: str) -> str:
    """A date that is not written year first stays as it is: 03/04/2025 could be either month."""
    with suppress(ValueError):
        return f"{date.fromisoformat(day[:10].replace('/', '-')):%Y-%m}"
    return day
