"""The rules for a right answer, on values as they come out of a sandbox."""

import math
import re
from collections import Counter, deque

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalmill.benchmarks.rules import RULES
from evalmill.testkinds.calls.answers import is_right
from evalmill_sandbox.reading import read_record
from evalmill_sandbox.runner.records import value_record
from tests.sandbox.plain_data import PLAIN, disturbed, respelled

WHOLE, DIGEST = 1 << 20, 0
FORMS = [(WHOLE, WHOLE), (WHOLE, DIGEST), (DIGEST, WHOLE), (DIGEST, DIGEST)]


def right(actual, expected, rule="equal", atol=0.0, arguments=(), forms=FORMS[0]):
    sides = zip((actual, expected), forms, strict=True)
    results = [read_record(value_record(value, form, 1 << 20)) for value, form in sides]
    return is_right(rule, *results, lambda: arguments, atol)


@pytest.mark.slow
@settings(max_examples=300)
@given(PLAIN, PLAIN, st.randoms(use_true_random=True))
def test_the_comparison_agrees_with_python_on_plain_data(one, other, random):
    for actual in (one, other, disturbed(one, random)):
        for forms in FORMS:
            assert right(actual, one, forms=forms) == (actual == one)


@pytest.mark.slow
@given(PLAIN, st.randoms(use_true_random=True))
def test_equality_crosses_types_as_in_python(value, random):
    actual = respelled(value, random)
    assert actual == value
    assert all(right(actual, value, forms=forms) for forms in FORMS)


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=4),
    st.sampled_from([0, 1e-9, 9e-7, 2e-6, 1e-4, 1.0]),
    st.sampled_from([1e-6, 1e-4]),
)
def test_the_tolerance_agrees_with_numpy(expected, gap, atol):
    actual = [*expected[:-1], expected[-1] + gap]
    assert right(actual, expected, atol=atol) == np.allclose(actual, expected, 1e-7, atol)


class Agreeable(int):
    def __eq__(self, other):
        return True

    __hash__ = int.__hash__


@pytest.mark.parametrize(
    ("actual", "expected", "options", "is_it"),
    [
        (Counter("aab"), {"a": 2, "b": 1}, {}, True),
        (np.bool_(True), True, {}, True),
        (math.nan, math.nan, {}, True),
        ((1, 2), [1, 2], {}, False),
        (np.array([1, 2]), [1, 2], {}, False),
        (deque([1]), [1], {}, False),
        (range(2), [0, 1], {}, False),
        (iter([1]), [1], {}, False),
        (Agreeable(4), 5, {}, False),
        (0.1 + 0.2, 0.3, {}, False),
        (0.1 + 0.2, 0.3, {"atol": 1e-6}, True),
        ([[0.1 + 0.2]], [[0.3]], {"atol": 1e-6}, True),
        (np.array([0.1 + 0.2]), np.array([0.3]), {"atol": 1e-6}, True),
        (1j + 1e-9, 1j, {"atol": 1e-6}, True),
        ([0.3], 0.3, {"atol": 1e-6}, False),
        ((0.1 + 0.2,), [0.3], {"atol": 1e-6}, False),
        ([0.3, 0.3], [0.3], {"atol": 1e-6}, False),
        (1, 1 + 1e-9, {"atol": 1e-6}, False),
        (1e308, math.inf, {"atol": 1e-6}, False),
        (math.nan, 1.0, {"atol": 1e-6}, False),
        ([10**400], [1.0], {"atol": 1e-6}, False),
        ([2, 1, 1], (1, 2), {"rule": "same_set"}, True),
        (np.array([2, 1]), (1, 2), {"rule": "same_set"}, True),
        ([2], (1, 2), {"rule": "same_set"}, False),
        (None, (), {"rule": "same_set"}, False),
        (True, re.match("a", "a"), {"rule": "not_none"}, True),
        ("no", re.match("a", "a"), {"rule": "not_none"}, True),
        (False, None, {"rule": "not_none"}, True),
        (False, re.match("a", "a"), {"rule": "not_none"}, False),
        (0, None, {"rule": "not_none"}, False),
        (None, 1, {"rule": "anything"}, True),
        (0, 1, {"rule": "equal_or_zero"}, True),
        (2, 1, {"rule": "equal_or_zero"}, False),
        (-1.0, 1.0, {"rule": "polynomial_root", "atol": 1e-4, "arguments": [[-1, 0, 1]]}, True),
        (0.5, 1.0, {"rule": "polynomial_root", "atol": 1e-4, "arguments": [[-1, 0, 1]]}, False),
        ("x", 1.0, {"rule": "polynomial_root", "atol": 1e-4, "arguments": [[-1, 0, 1]]}, False),
        (96, 84, {"rule": "pyramid_surface", "arguments": [6, 4]}, True),
        (95, 84, {"rule": "pyramid_surface", "arguments": [6, 4]}, False),
        (2, 3, {"rule": "padded_digit_distance", "arguments": [15, 4]}, True),
        (1, 3, {"rule": "padded_digit_distance", "arguments": [15, 4]}, False),
    ],
)
def test_evalplus_rules(actual, expected, options, is_it):
    assert right(actual, expected, **options) is is_it


@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=15)
@given(actual=PLAIN, expected=PLAIN)
def test_no_value_makes_a_rule_raise(rule, actual, expected):
    for value in (actual, (..., "ndarray", actual), (..., actual)):
        assert right(value, expected, rule, 1e-6, [6, 4]) in (True, False)


def test_digests_leave_open_only_what_a_tolerance_or_an_order_could_change():
    digests = {"forms": (DIGEST, DIGEST)}
    assert right([0.1 + 0.2], [0.3], atol=1e-6, **digests) is None
    assert right([1, 2], [2, 1], rule="same_set", **digests) is None
    assert right([0.1 + 0.2], [0.3], **digests) is False
    assert right(["a"], [0.3], atol=1e-6, **digests) is False
