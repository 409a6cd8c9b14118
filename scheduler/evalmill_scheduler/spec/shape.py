"""What holds for every value in a sweep, checked before anything recurses into it."""

import datetime
import math
import re

from evalmill.errors import InputError
from evalmill_scheduler.spec.limits import MAX_NESTING, MAX_SWEEP_BYTES
from evalmill_scheduler.spec.locations import Location, place
from evalmill_scheduler.spec.server_ref import KEY_ADVICE

TOO_DEEP = f"the sweep nests more than {MAX_NESTING} levels deep. Flatten its tables and lists."
_SECRET_KEY = re.compile(r"(.*[_-])?(api[_-]?key|access[_-]?token)|authorization", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_shape(sweep: dict[str, object]) -> None:
    """Refuse what is too large, too deep, a secret, or more than JSON and SQLite can hold."""
    size = 0
    pending: list[tuple[Location, object]] = [((), sweep)]
    while pending:
        location, value = pending.pop()
        if len(location) > MAX_NESTING:
            raise InputError(TOO_DEEP)
        # No more than the value takes up in TOML, so a file within the limit stays within it.
        size += len(value) if isinstance(value, str | list) else 0
        size += sum(len(str(key)) + 1 for key in value) if isinstance(value, dict) else 0
        if size > MAX_SWEEP_BYTES:
            raise InputError(
                f"the sweep is larger than {MAX_SWEEP_BYTES // 2**10} KiB. Split it into several."
            )
        if isinstance(value, dict):
            for key, item in value.items():
                _check_key(location, key, item)
                pending.append(((*location, key), item))
        elif isinstance(value, list):
            pending.extend(((*location, index), item) for index, item in enumerate(value))
        elif fault := _fault_of(value):
            raise InputError(f"{place(location)} {fault}")


def _check_key(location: Location, key: object, value: object) -> None:
    if not isinstance(key, str) or _SURROGATE.search(key):
        raise InputError(f"{place(location)} has a key that is not valid text. Write it again.")
    if isinstance(value, str) and _SECRET_KEY.fullmatch(key):
        raise InputError(f"{place((*location, key))} holds a secret. {KEY_ADVICE}")


def _fault_of(value: object) -> str | None:
    match value:
        case None:
            return None
        case str():
            return "is not valid Unicode. Write it again." if _SURROGATE.search(value) else None
        case int():
            return None if abs(value) < 2**63 else "is too large. Use a number below 2^63."
        case float():
            return None if math.isfinite(value) else f"must be a finite number, not {value}."
        case datetime.date() | datetime.time():
            return f'is a date or a time, which no key takes. Put it in quotes: "{value}".'
    return "must be text, a number, true, false, a list or a table."
