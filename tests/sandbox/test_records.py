"""Values on their way out of a sandbox: records, digests and previews."""

import marshal
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill_sandbox.reading import Fault, LargeValue, Value, read_record
from evalmill_sandbox.runner.digest import Digest
from evalmill_sandbox.runner.preview import preview
from evalmill_sandbox.runner.records import value_record
from tests.sandbox.plain_data import PLAIN

ROOM = 1 << 20


def digest(value):
    return Digest(value, 1 << 30).hash


@pytest.mark.slow
@given(PLAIN)
def test_a_record_reads_back_as_the_value(value):
    assert read_record(value_record(value, ROOM, ROOM)) == Value(value, type(value).__name__)


@pytest.mark.slow
@given(PLAIN, st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_record_never_raises(value, at, junk):
    record = value_record(value, ROOM, ROOM)
    at %= len(record)
    result = read_record(record[:at] + junk + record[at + 1 :])
    assert isinstance(result, Value | LargeValue | Fault)


@pytest.mark.parametrize(
    "record",
    [
        b"",
        marshal.dumps(compile("1", "", "eval"), 2),
        b"[" + struct.pack("<i", 2**31 - 1),
        b"u" + struct.pack("<i", -1),
        (b"[" + struct.pack("<i", 1)) * 5000 + b"N",
        b"<" + struct.pack("<i", 1) + marshal.dumps([], 2),
        b"NN",
        b"#" + marshal.dumps(("not", "a", "digest"), 2),
    ],
    ids=["empty", "code", "long", "negative", "deep", "unhashable", "extra", "shape"],
)
def test_only_plain_data_is_read(record):
    assert read_record(record) == Fault("garbled")


def test_digests_see_one_change_in_a_long_value_and_no_change_of_type():
    rows = [(n, str(n), [n / 2]) for n in range(5000)]
    assert digest(rows) == digest([(float(a), b, c) for a, b, c in rows])
    for at in (0, 4095, 4096, 4999):
        assert digest(rows) != digest([*rows[:at], (at, str(at), (at / 2,)), *rows[at + 1 :]])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["a\0", "b"], ["a", "\0b"]),
        ([[1], [2, 3]], [[1, 2], [3]]),
        ([2**53 + 1], [2.0**53]),
        ({1: 2}, {(1, 2)}),
        ([1j], [(0, 1)]),
    ],
)
def test_values_that_look_alike_have_different_digests(one, other):
    assert digest(one) != digest(other)


def test_previews_are_short_and_in_a_fixed_order():
    assert preview({"b", "a", "c"}) == "{'a', 'b', 'c'}"
    assert len(preview([["x" * 10**6] * 1000] * 1000)) == 303
    assert preview(10**5000 + 7) == "<an integer of 16610 bits, ending in 000000000007>"
