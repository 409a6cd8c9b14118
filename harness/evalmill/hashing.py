"""Stable hashes: the same on every machine and in every release."""

import hashlib
import json


def content_hash(*parts: object) -> str:
    """The SHA-256, in hex, of values that JSON can hold."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def derive_seed(*parts: object) -> int:
    """A seed that every server takes (31 bits). Hashed, because neighbouring seeds overlap."""
    return int(content_hash(*parts)[:8], 16) >> 1
