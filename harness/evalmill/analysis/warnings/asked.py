"""What a cell's requests asked for. A field that they left out is up to the server, and unknown."""

from evalmill.sweepfile.records import Cell

# Servers differ by a few tokens in what they count.
_SLACK_TOKENS, _SLACK_SHARE = 8, 0.02


def temperature_of(cell: Cell) -> float | None:
    return cell.model.temperature if cell.model and _sent(cell, "temperature") else None


def token_limit_of(cell: Cell) -> int | None:
    sent = _sent(cell, "max_tokens") or _sent(cell, "max_completion_tokens")
    return cell.model.max_tokens if cell.model and sent else None


def slack(limit: int) -> float:
    """How far from the limit a count of tokens can be, and still be at it."""
    return max(_SLACK_TOKENS, limit * _SLACK_SHARE)


def _sent(cell: Cell, field: str) -> bool:
    return cell.sent is None or field in cell.sent
