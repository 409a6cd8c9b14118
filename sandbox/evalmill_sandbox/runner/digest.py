"""A hash of a value's canonical form: two values have the same one just when they are equal.

Items go a chunk at a time, and a chunk of one sort goes in bulk: some answers fill a gigabyte.
"""

import hashlib
import struct
from array import array
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from evalmill_sandbox.runner.plain import (
    MAX_DEPTH,
    PLAIN,
    TooDeep,
    TooLarge,
    is_foreign,
    outer_layer,
)

_CHUNK = 4096
_SLICE = 1 << 16
_REALS = frozenset({bool, int, float})
_CANONICAL = PLAIN - {complex}
_MINUS_ZERO = struct.pack("d", -0.0)


class Digest:
    """A value's hash. `size` counts the bytes. `numeric`: it is numbers, in lists and tuples.

    `opaque`: it holds an object whose contents cannot be read, so its hash proves nothing.
    """

    def __init__(self, value: Any, max_bytes: int) -> None:
        self.size = 0
        self.numeric = True
        self.opaque = False
        self._max_bytes = max_bytes
        self._hash = hashlib.sha256()
        self._items([value], 0)
        self.hash = self._hash.digest()

    def _write(self, tag: bytes, data: bytes = b"") -> None:
        self.size += len(data) + 8
        if self.size > self._max_bytes:
            raise TooLarge
        self._hash.update(b"%b%d:" % (tag, len(data)))
        self._hash.update(data)

    def _items(self, items: Iterable[Any], depth: int) -> None:
        if depth >= MAX_DEPTH:
            raise TooDeep
        remaining = iter(items)
        while chunk := list(islice(remaining, _CHUNK)):
            self._chunk(chunk, depth)

    def _chunk(self, chunk: list[Any], depth: int) -> None:
        if self._strings(chunk):
            return
        kinds = set(map(type, chunk))
        if not kinds <= _CANONICAL:
            chunk = [self._canonical(item) for item in chunk]
            kinds = set(map(type, chunk))
            if self._strings(chunk):
                return
        if kinds <= _REALS and self._doubles(chunk):
            return
        if kinds in ({list}, {tuple}):
            self._rows(chunk, depth)
        else:
            for item in chunk:
                self._item(item, depth)

    def _strings(self, chunk: list[Any]) -> bool:
        try:
            text = "\0".join(chunk)
        except TypeError:
            return False
        self.numeric = False
        self._write(b"S", b"%d" % len(chunk))
        if len(chunk) > 1 and text.count("\0") >= len(chunk):
            self._write(b"L", array("q", map(str.__len__, chunk)).tobytes())
        for start in range(0, len(text), _SLICE):
            self._write(b"s", text[start : start + _SLICE].encode("utf-8", "surrogatepass"))
        return True

    def _doubles(self, chunk: list[Any]) -> bool:
        try:
            doubles = array("d", chunk)
        except OverflowError:
            return False
        if doubles.tolist() != chunk:
            return False
        data = doubles.tobytes()
        if _MINUS_ZERO in data:
            data = array("d", [number + 0.0 for number in doubles]).tobytes()
        self._write(b"D", data)
        return True

    def _rows(self, rows: list[Any], depth: int) -> None:
        self._write(b"[" if type(rows[0]) is list else b"(", array("q", map(len, rows)).tobytes())
        self._items(chain.from_iterable(rows), depth + 1)

    def _item(self, item: Any, depth: int) -> None:
        kind = type(item)
        if kind is float and not item.is_integer():
            self._write(b"f", item.hex().encode())
        elif kind in _REALS:
            whole = int(item)
            self._write(b"i", whole.to_bytes(whole.bit_length() // 8 + 1, "little", signed=True))
        elif kind is complex:
            self._rows([(item.real, item.imag)], depth)
            self._write(b"c")
        elif kind in (list, tuple):
            self._rows([item], depth)
        elif kind is str:
            self._strings([item])
        elif kind is bytes:
            self.numeric = False
            self._write(b"b", item)
        elif kind is dict:
            self._unordered(b"{", item.items(), depth)
        elif kind in (set, frozenset):
            self._unordered(b"<", item, depth + 1)
        else:
            self.numeric = False
            self._write(b"N" if item is None else b".")

    def _unordered(self, tag: bytes, members: Iterable[Any], depth: int) -> None:
        self.numeric = False
        outer, hashes = self._hash, []
        for member in members:
            self._hash = hashlib.sha256()
            self._items([member], depth)
            hashes.append(self._hash.digest())
        self._hash = outer
        self._write(tag, b"".join(sorted(hashes)))

    def _canonical(self, item: Any) -> Any:
        item = outer_layer(item)
        self.opaque |= is_foreign(item) and len(item) == 2
        return item.real if type(item) is complex and item.imag == 0 else item
