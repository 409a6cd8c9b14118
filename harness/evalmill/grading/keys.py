"""The names under which the cache keeps things."""

import hashlib
from collections.abc import Sequence


def hash_of(parts: Sequence[bytes]) -> str:
    return hashlib.sha256(b"".join(b"%d:%b" % (len(part), part) for part in parts)).hexdigest()


def key_of(*parts: str) -> str:
    text = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:40]
