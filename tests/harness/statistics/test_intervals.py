import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evalmill.statistics import estimate_gain, estimate_rate
from perf.interval_coverage import coverage

differences = st.lists(st.integers(-20, 20).map(lambda n: n / 20), min_size=1, max_size=40)


def test_the_standard_error_is_over_problems():
    values = [0.0, 0.25, 1.0, 1.0, 0.5]
    estimate = estimate_rate(values)
    assert (estimate.mean, estimate.problems) == (0.55, 5)
    assert estimate.se == pytest.approx(stats.sem(values))
    assert estimate_rate([1.0]).se is None


@pytest.mark.parametrize("right", [0, 1, 30, 103, 164])
def test_with_one_sample_it_is_wilsons_interval_and_a_quarter_of_a_problem(right):
    wilson = stats.binomtest(right, 164).proportion_ci(method="wilson")
    estimate = estimate_rate([1.0] * right + [0.0] * (164 - right))
    assert estimate.low == pytest.approx(max(wilson.low - 0.25 / 164, 0), abs=1e-6)
    assert estimate.high == pytest.approx(min(wilson.high + 0.25 / 164, 1), abs=1e-6)


@pytest.mark.parametrize("value", [0.0, 0.05, 1.0])
@pytest.mark.parametrize("problems", [1, 12, 164, 5000])
def test_equal_values_never_give_an_interval_of_no_width(value, problems):
    for estimate in (estimate_rate([value] * problems), estimate_gain([value] * problems)):
        assert estimate.low <= value <= estimate.high
        assert estimate.high - estimate.low > 0.5 / problems


@given(differences, st.integers(1, 10))
def test_the_p_value_the_interval_and_the_direction_agree(values, comparisons):
    gain = estimate_gain(values, comparisons=comparisons)
    wide = gain.corrected
    assert -1 <= wide.low <= gain.low <= gain.mean + 1e-12
    assert gain.mean - 1e-12 <= gain.high <= wide.high <= 1
    assert (gain.p_value < 0.05) == (gain.low > 0 or gain.high < 0)
    assert (wide.p_value < 0.05) == bool(gain.direction)


@given(differences)
def test_swapping_the_sides_mirrors_the_gain(values):
    gain, mirrored = estimate_gain(values), estimate_gain([-value for value in values])
    assert (mirrored.low, mirrored.high) == pytest.approx((-gain.high, -gain.low), abs=1e-6)
    assert (mirrored.won, mirrored.lost) == (gain.lost, gain.won)


def test_a_small_gain_on_many_problems_is_detected():
    gain = estimate_gain([0.1] * 26 + [0.0] * 138)
    assert (round(gain.mean, 3), gain.won, gain.lost, gain.direction) == (0.016, 26, 0, 1)


def test_rounding_is_neither_a_win_nor_a_loss():
    gain = estimate_gain([0.1 + 0.2 - 0.3] * 50)
    assert (gain.mean, gain.won, gain.p_value) == (0, 0, 1)


@pytest.mark.parametrize("values", [[], [1.5], [-0.1], [float("nan")]])
def test_what_is_no_rate_is_refused(values):
    with pytest.raises(ValueError, match="problem"):
        estimate_rate(values)


@pytest.mark.slow
def test_the_detectable_gain_is_found_about_four_times_in_five():
    rng = random.Random(0)

    def sweep(gain):
        return estimate_gain([round(rng.gauss(gain, 0.2) * 20) / 20 for _ in range(164)])

    detectable = sum(sweep(0).detectable for _ in range(20)) / 20
    assert 0.75 < sum(sweep(detectable).direction for _ in range(400)) / 400 < 0.88


TRUTHS = [
    "pass@1, U-shaped",
    "pass@1, weak model (0.05)",
    "pass@5",
    "repair fixes 4% of failures",
    "10% gain 0.15, skewed",
    "5% gain 0.3",
    "5% gain 1",
    "8% gain 0.3, 3% lose 0.2",
    "two equal models",
    "against the control, no gain",
]


@pytest.mark.slow
@pytest.mark.parametrize("truth", TRUTHS)
def test_intervals_cover_93_to_98_percent_at_164_problems(truth):
    assert 0.93 <= coverage(truth, 164, 20, 1000)[0] <= 0.98


@pytest.mark.slow
@pytest.mark.parametrize(("problems", "samples"), [(164, 1), (40, 20), (40, 1), (12, 20), (12, 1)])
def test_intervals_cover_at_least_93_percent_in_small_sweeps(problems, samples):
    for truth in (TRUTHS[0], TRUTHS[4], TRUTHS[6], TRUTHS[8]):
        assert coverage(truth, problems, samples, 1000)[0] >= 0.93, truth


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "samples"), [("30% gain 0.03, 1% gain 0.8", 20), ("96% gain 0.5, 3% lose 0.9", 1)]
)
def test_a_rare_problem_far_from_the_rest_is_allowed_for(truth, samples):
    assert coverage(truth, 164, samples, 2000)[0] >= 0.93


@pytest.mark.slow
def test_the_simulation_can_tell_a_bad_interval():
    assert coverage("10% gain 0.15, skewed", 164, 20, 1000)[1] < 0.93
