"""Reading values from a server's JSON, none of which can be trusted."""

import json
from typing import Any

MAX_REPLY_BYTES = 16 << 20


class MalformedReply(Exception):
    """A body that is not what the API promises."""


def too_large() -> MalformedReply:
    return MalformedReply(f"is larger than {MAX_REPLY_BYTES >> 20} MiB")


def parse_json(body: bytes) -> Any:
    try:
        return json.loads(body.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        raise MalformedReply("is not JSON") from None


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no tokenizer, file or database will take."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def short_text(value: object) -> str | None:
    return encodable(value[:1000]) if isinstance(value, str) else None


def count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
