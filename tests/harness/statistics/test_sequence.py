import random

import pytest

from evalmill.statistics import estimate_gain, estimate_rate
from evalmill.statistics.sequence import DifferenceSequence, SequenceTest
from perf.stop_saving import Case, flips, measure, rare_losses


def test_a_gap_of_ten_points_saves_seven_runs_in_ten():
    stopped, saved, saved_at_worst, wrong = measure(flips(0.2, 0.1), 200)
    assert (stopped, wrong) == (1, 0)
    assert saved > saved_at_worst >= 0.7


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        flips(0.2, 0.0),
        flips(0.05, 0.03, margin=0.03),
        flips(0.6, 0.0, cells=4, problems=200),
        Case("rare losses", 0.0, rare_losses, problems=500),
    ],
    ids=lambda case: case.truth,
)
def test_at_most_one_sweep_in_twenty_stops_wrongly(case):
    assert measure(case, 200)[-1] <= 0.05


def test_a_fixed_interval_looked_at_as_often_would_be_wrong_far_more():
    rng, fixed, anytime = random.Random(0), 0, 0
    for _ in range(60):
        values = rng.choices([-1.0, 1.0], k=300)
        looks = [values[:size] for size in range(10, 301, 10)]
        fixed += any(estimate_gain(each).direction for each in looks)
        anytime += any(SequenceTest(each, -1.0).p_value(0.0) < 0.05 for each in looks)
    assert anytime <= 3 < 9 <= fixed


@pytest.mark.parametrize("seed", range(12))
def test_the_decision_is_what_the_interval_shows(seed):
    rng = random.Random(seed)
    gap, sequence, values = (-0.2, 0.0, 0.2)[seed % 3], DifferenceSequence(0.05, 0.15), []
    while not sequence.decision:
        if values and len(values) % 10 == 0:
            low, high = sequence.interval()
            assert low < 0 < high
            assert max(-low, high) > 0.15
        values.append(gap + rng.uniform(-0.6, 0.6))
        sequence.add(values[-1], values[-1])
    low, high = sequence.interval()
    assert low < sum(values) / len(values) < high
    assert {"better": low > 0, "worse": high < 0, "within": -0.15 < low < high < 0.15}[
        sequence.decision
    ]
    same = estimate_gain(values, anytime=True)
    assert (same.low, same.high) == pytest.approx((low, high))
    assert (same.p_value < 0.05) == (not low < 0 < high)


def test_the_bound_is_where_the_stake_has_grown_forty_times():
    """With every value 1, a gambler's stake is (1 - share + share / mean) to the power of n."""
    low = estimate_rate([1.0] * 30, anytime=True).low
    # No mixture beats staking all, and one of twelve gamblers stakes 0.97.
    assert (1 / low) ** 30 > 40 > (0.03 + 0.97 / low) ** 30 / 12


def test_less_variance_decides_sooner():
    def needed(pattern):
        sequence = DifferenceSequence(0.05)
        while not sequence.decision:
            sequence.add(*[pattern[sequence.problems % len(pattern)]] * 2)
        return sequence.problems

    assert needed([0.1]) * 10 < needed([1.0, -0.8])


def test_an_unknown_result_counts_against_each_bound():
    known, unknown = DifferenceSequence(0.05), DifferenceSequence(0.05)
    for value in [1, 0, 0, -1] * 20:
        known.add(value, value)
        unknown.add(*((-1, 1) if value else (0, 0)))
    assert unknown.interval()[0] < -0.5 < known.interval()[0]
    assert unknown.interval()[1] > 0.5 > known.interval()[1]


@pytest.mark.parametrize("value", [-1.0, 0.0, 1.0])
def test_equal_values_have_an_interval_around_them(value):
    gain = estimate_gain([value] * 5000, anytime=True)
    assert -1 <= gain.low <= value <= gain.high <= 1
    assert 0 < gain.high - gain.low < 0.01
    assert (gain.se, gain.p_value > 0) == (None, True)
