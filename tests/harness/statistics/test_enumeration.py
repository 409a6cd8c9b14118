"""The closed forms against every possible draw."""

import itertools
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.statistics import pass_at_k
from evalmill.statistics.resampling import resampling_chances
from evalmill.verdict import Verdict
from tests.support.needs import ROOT


@pytest.mark.parametrize("samples", range(1, 9))
def test_pass_at_k_is_the_share_of_subsets_with_a_right_sample(samples):
    for correct, k in itertools.product(range(samples + 1), range(1, samples + 1)):
        subsets = list(itertools.combinations(range(samples), k))
        share = sum(min(subset) < correct for subset in subsets) / len(subsets)
        assert pass_at_k(samples, correct, k) == pytest.approx(share)


def test_pass_at_k_is_unbiased():
    chance, samples, k = 0.3, 7, 3
    expected = sum(
        math.comb(samples, c) * chance**c * (1 - chance) ** (samples - c) * pass_at_k(samples, c, k)
        for c in range(samples + 1)
    )
    assert expected == pytest.approx(1 - (1 - chance) ** k)


def test_pass_at_k_does_not_overflow():
    assert pass_at_k(10_000, 1, 5_000) == 0.5


@pytest.mark.parametrize("arguments", [(3, 1, 4), (3, 1, 0), (3, 4, 1), (3, -1, 1)])
def test_pass_at_k_refuses_what_it_cannot_estimate(arguments):
    with pytest.raises(ValueError, match="samples"):
        pass_at_k(*arguments)


verdicts = st.builds(Verdict, st.booleans(), score=st.sampled_from([0.0, 0.5, 0.9]))


@given(st.lists(verdicts, min_size=1, max_size=6), st.data())
def test_the_control_is_the_average_over_every_order_of_asking(samples, data):
    attempts = data.draw(st.integers(1, len(samples)))
    orders = list(itertools.permutations(range(len(samples)), attempts))
    drawn, kept = [0] * len(samples), [0] * len(samples)
    for order in orders:
        asked = []
        for index in order:
            asked.append(index)
            drawn[index] += 1 / len(orders)
            if samples[index].passed:
                break
        kept[max(asked, key=lambda i: (samples[i].passed, samples[i].score))] += 1 / len(orders)
    chances = resampling_chances(samples, attempts)
    assert list(chances.drawn) == pytest.approx(drawn)
    assert list(chances.kept) == pytest.approx(kept)


def test_the_control_never_draws_a_sample_twice():
    with pytest.raises(ValueError, match="3 attempts cannot be drawn from 2 samples"):
        resampling_chances([Verdict(False)] * 2, 3)


def test_the_manuals_example_prints_what_it_says(capsys):
    page = (ROOT / "docs" / "statistics.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall("  # (.*)", example)
