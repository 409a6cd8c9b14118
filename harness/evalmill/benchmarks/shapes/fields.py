"""What every shape has in common: how it is declared, and the fields that they share."""

import json
import keyword
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from evalmill.benchmarks.inputs import decode_value, encode_value
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.store import TestStore
from evalmill.benchmarks.tiers import tier_text
from evalmill.errors import InputError
from evalmill.files.json_records import Record, brief
from evalmill.languages import PYTHON, language_name

MAX_TASK_ID_LENGTH = 200
ID_FIELDS = ("task_id", "question_id", "problem_id", "id")
PROMPT_FIELDS = ("prompt", "text", "question")
REFERENCE_FIELDS = ("canonical_solution", "code", "solution")
OWN_FIELDS = (*ID_FIELDS, *PROMPT_FIELDS, *REFERENCE_FIELDS, "entry_point", "time_limit")
_MOST_DIGITS = 100_000


@dataclass
class Reading:
    """One file being read: the choices made for it, and what its rows add up to."""

    store: TestStore
    split: str = "complete"
    tests: str = "inputs"
    task: str = "synthesize"
    examples: bool = False
    requirements: set[str] = field(default_factory=set)
    # Each warning, with the first line that it holds for and how many do.
    notes: dict[str, list[int]] = field(default_factory=dict)

    def note(self, record: Record, message: str) -> None:
        self.notes.setdefault(message, [record.line, 0])[1] += 1

    def tier(self, record: Record, tests: Iterable[tuple[str, str]]) -> str:
        try:
            return tier_text(tests, self.store)
        except ValueError as error:
            raise record.error(f"{error}.") from None


@dataclass(frozen=True)
class Shape:
    """A row has it if it has all of `marks` and `fits`. `read` gives None to leave a row out."""

    name: str
    marks: tuple[str, ...]
    fields: tuple[str, ...]
    read: Callable[[Record, Reading], Problem | None]
    environment: str | None = None
    fits: Callable[[Record], bool] = lambda record: True


def first_of(record: Record, keys: tuple[str, ...]) -> str:
    """Whichever of these synonyms the row has, or else the usual one."""
    return next((key for key in keys if record.has(key)), keys[0])


def optional_text(record: Record, *keys: str) -> str:
    key = first_of(record, keys)
    return record.text(key) if record.has(key) else ""


def task_id_of(record: Record, key: str = "task_id") -> str:
    """Numbers count as ids too: MBPP's own files have them."""
    value = record.fields.get(key)
    task_id = str(value) if type(value) is int else record.text(key).strip()
    if not 0 < len(task_id) <= MAX_TASK_ID_LENGTH or not task_id.isprintable():
        raise record.error(
            f'"{key}" must be 1 to {MAX_TASK_ID_LENGTH} printable characters, not {brief(value)}.'
        )
    return task_id


def any_id(record: Record) -> str:
    return task_id_of(record, first_of(record, ID_FIELDS))


def prompt_of(record: Record, *keys: str) -> str:
    key = first_of(record, keys or PROMPT_FIELDS)
    if not record.text(key).strip():
        raise record.error(f'"{key}" is empty. It is what the model is asked.')
    return record.text(key)


def function_name(record: Record, name: object, key: str = "entry_point") -> str:
    if not isinstance(name, str) or not name.strip().isidentifier() or keyword.iskeyword(name):
        raise record.error(f'"{key}" must be a function\'s name, not {brief(name)}.')
    return name.strip()


def entry_point_of(record: Record) -> str:
    name = optional_text(record, "entry_point").strip()
    return name and function_name(record, name)


def language_of(record: Record) -> str:
    try:
        return language_name(optional_text(record, "language") or PYTHON)
    except InputError as error:
        raise record.error(
            f'"language" cannot be used. {error} Install a package that adds it, or correct it.'
        ) from None


def number_of(record: Record, key: str) -> float:
    value = record.fields.get(key)
    if value is None:
        return 0.0
    if type(value) not in (int, float) or not 0 <= value < 1e308:
        raise record.error(f'"{key}" must be a number, 0 or more, not {brief(value)}.')
    return float(value)


def time_limit(record: Record) -> dict[str, Any]:
    seconds = number_of(record, "time_limit")
    if seconds > 900:
        raise record.error(f'"time_limit" is in seconds, and at most 900, not {seconds:g}.')
    return {"seconds": seconds} if seconds else {}


def public_count(record: Record, total: int) -> int | None:
    """How many of the first tests the row says are visible."""
    if not record.has("public"):
        return None
    count = number_of(record, "public")
    if count != math.floor(count) or count > total:
        raise record.error(f'"public" must be a count of tests, from 0 to {total}, not {count:g}.')
    return int(count)


def json_value(text: str) -> Any:
    """Raises ValueError. Contests have numbers longer than Python converts by default."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        return json.loads(text, parse_int=_long_integer)


def _long_integer(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError(f"a number has more than {_MOST_DIGITS:,} digits")
    return int(Decimal(digits))


def nested(record: Record, key: str, kind: type, example: str) -> Any:
    """A list or an object, or the JSON text of one, which is how tables hold them."""
    value = record.fields.get(key)
    try:
        parsed = json_value(value) if isinstance(value, str) and value.strip() else value
    except ValueError:
        parsed = value
    if parsed in (None, ""):
        return kind()
    if not isinstance(parsed, kind):
        raise record.error(f'"{key}" must be {example}, not {brief(value)}.')
    return parsed


def texts_of(record: Record, key: str) -> list[str]:
    found: list[Any] = nested(record, key, list, "a list of strings")
    if not all(isinstance(each, str) for each in found):
        raise record.error(f'"{key}" must be a list of strings, not {brief(found)}.')
    return found


def tagged_text(value: object) -> str:
    """A value from JSON, in which a user may have written tags. Raises ValueError."""
    text = json.dumps(value, separators=(",", ":"), default=_not_json)
    return encode_value(decode_value(text)) if '{"$' in text else text


def _not_json(value: object) -> None:
    raise ValueError(f"a test holds a {type(value).__name__}, which JSON does not have")
