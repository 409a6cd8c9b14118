"""Plain data for property tests, and ways to spell a value differently without changing it."""

from collections import Counter, OrderedDict, defaultdict, namedtuple
from decimal import Decimal
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

# Few and alike, so that two draws are often equal or nearly so.
_EDGES = [0, 1, -1, 0.0, -0.0, 1.0, 0.5, 2**53, 2**53 + 1, 2.0**53, 10**400, 1j, 1 + 0j, 1e308]
SCALARS = st.one_of(
    st.sampled_from([None, True, False, "", "a", "\0", "a\0", "\ud800", b"", b"a", *_EDGES]),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(max_size=3),
)
KEYS = st.recursive(
    SCALARS, lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=2), max_leaves=3
)
PLAIN = st.recursive(
    SCALARS,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.sets(KEYS, max_size=3),
        st.dictionaries(KEYS, inner, max_size=3),
    ),
    max_leaves=8,
)

Pair = namedtuple("Pair", "left right")


class Text(str):
    pass


def respelled(value, random):
    """An equal value, of other types wherever there are any."""
    kind = type(value)
    if kind in (bool, int, float) and abs(value) < 2**53:
        kinds = [float, complex, Fraction, Decimal, np.float64]
        return random.choice(kinds + [int, np.int64] * (value == int(value)))(value)
    if kind is str:
        return random.choice([str, Text])(value)
    if kind in (list, tuple):
        items = [respelled(item, random) for item in value]
        return Pair(*items) if kind is tuple and len(items) == 2 else kind(items)
    if kind is set:
        return random.choice([set, frozenset, lambda keys: dict.fromkeys(keys).keys()])(value)
    if kind is dict:
        entries = {key: respelled(value[key], random) for key in reversed(value)}
        return random.choice([dict, Counter, OrderedDict, lambda d: defaultdict(int, d)])(entries)
    return value


def disturbed(value, random):
    """A value that differs from this one in one small way, or by chance not at all."""
    kind = type(value)
    if kind in (list, tuple) and value and random.random() < 0.7:
        at = random.randrange(len(value))
        return kind([*value[:at], disturbed(value[at], random), *value[at + 1 :]])
    if kind is dict and value:
        key = random.choice(list(value))
        return value | {key: disturbed(value[key], random)}
    if kind in (list, tuple):
        return random.choice([list(value), tuple(value), value[::-1], value[1:], kind([value])])
    if kind is str:
        return random.choice([value + "\0", value.encode(errors="replace"), list(value)])
    return random.choice([[value], str(kind), None, value + 1 if kind is int else 0])
