import math

import pytest

from evalmill.statistics import estimate_rate
from evalmill.statistics.averages import average_gain, average_rate


def rates(name, passed, of=200):
    return {f"{name}/{n}": float(n < passed) for n in range(of)}


def test_independent_benchmarks_narrow_the_interval_and_the_same_problems_do_not():
    alone = estimate_rate(list(rates("a", 80).values()))
    apart = average_rate([rates("a", 80), rates("b", 80)])
    assert apart.high - apart.low == pytest.approx((alone.high - alone.low) / math.sqrt(2))
    assert apart.se == pytest.approx(alone.se / math.sqrt(2))
    twice = average_rate([rates("a", 80), rates("a", 80)])
    assert (twice.low, twice.high) == pytest.approx((alone.low, alone.high))


def test_benchmarks_without_spread_still_leave_doubt():
    perfect = average_rate([rates("a", 20, 20), rates("b", 20, 20)])
    assert perfect.low < perfect.mean == perfect.high == 1
    level = average_gain([rates("a", 0), rates("b", 0)], comparisons=1)
    assert level.low < 0 < level.high
