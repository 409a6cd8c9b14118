"""A problem's base or plus tests as text: the tests if they are small, else where they are stored.

A test here is two texts: what goes in and what should come out.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass

from evalmill.benchmarks.store import TestStore

EMPTY = "[]"
MAX_TEST_BYTES = 256 << 20
_INLINE_BYTES = 32 << 10
_PIECE_BYTES = 4 << 20

Test = tuple[bytes, bytes]


@dataclass(frozen=True)
class Piece:
    """Some tests that are stored together, and run together."""

    digest: str
    count: int
    size: int


def tier_text(tests: Iterable[tuple[str, str]], store: TestStore) -> str:
    """Raises ValueError for a test that is too large."""
    pieces: list[Piece] = []
    waiting: list[Test] = []
    size = 0
    for number, texts in enumerate(tests, 1):
        test = _encoded(*texts)
        length = len(test[0]) + len(test[1])
        if length > MAX_TEST_BYTES:
            raise ValueError(f"test {number} is larger than the limit of 256 MiB")
        if waiting and size + length > _PIECE_BYTES:
            pieces.append(_store(waiting, store))
            waiting, size = [], 0
        waiting.append(test)
        size += length + 8
    if not pieces and size <= _INLINE_BYTES:
        return json.dumps([[as_text(part) for part in test] for test in waiting])
    pieces.append(_store(waiting, store))
    return json.dumps({"stored": [astuple(piece) for piece in pieces]})


def stored_pieces(tier: str) -> list[Piece]:
    return [Piece(*each) for each in json.loads(tier)["stored"]] if _is_stored(tier) else []


def inline_tests(tier: str) -> list[Test]:
    return [] if _is_stored(tier) else [_encoded(*test) for test in json.loads(tier)]


def count(tier: str) -> int:
    if _is_stored(tier):
        return sum(piece.count for piece in stored_pieces(tier))
    return len(json.loads(tier))


def unpack(piece: bytes) -> Iterator[Test]:
    position = 0
    while position < len(piece):
        start = piece.index(b"\n", position) + 1
        first, second = map(int, piece[position:start].split())
        position = start + first + second
        yield piece[start : start + first], piece[start + first : position]


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def _is_stored(tier: str) -> bool:
    return tier.startswith('{"stored"')


def _encoded(given: str, expected: str) -> Test:
    return given.encode("utf-8", "surrogatepass"), expected.encode("utf-8", "surrogatepass")


def _store(tests: list[Test], store: TestStore) -> Piece:
    data = b"".join(part for a, b in tests for part in (b"%d %d\n" % (len(a), len(b)), a, b))
    return Piece(store.put(data), len(tests), len(data))
