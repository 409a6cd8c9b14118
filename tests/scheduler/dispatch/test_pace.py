import pytest

from evalmill_scheduler.dispatch.progress import Pace


def pace_after(values, enough=8):
    pace = Pace(enough)
    for second, value in enumerate(values):
        pace.read(second, value)
    return pace.per_second


def test_the_first_few_runs_give_no_estimate():
    assert pace_after([0, 0, 0, 1, 2]) is None


def test_the_pace_is_the_last_minutes():
    assert pace_after([*range(100), *range(100, 1100, 10)]) == pytest.approx(10)


def test_a_slow_sweep_is_measured_over_longer():
    assert pace_after([second // 100 for second in range(2001)]) == pytest.approx(0.01)


def test_a_pause_starts_it_afresh():
    assert pace_after([0, 500, None, 500, 510]) == 10
