import random
from itertools import permutations
from statistics import fmean

import pytest

from evalmill.statistics.equal_tokens import Outcome, at_best, gain_over, mean_of, mix_to_meet
from evalmill.statistics.resampling import Sample, resampling_outcomes
from evalmill.verdict import Verdict


def ask_again(samples):
    """The score and tokens of asking in this order."""
    for drawn, each in enumerate(samples, 1):
        if each.verdict.passed:
            return each.solves, sum(one.tokens for one in samples[:drawn])
    return max(samples, key=lambda each: each.verdict.score).solves, sum(e.tokens for e in samples)


@pytest.mark.parametrize("seed", range(20))
def test_asking_again_is_the_mean_over_every_order_of_the_samples(seed):
    rng = random.Random(seed)
    verdicts = [Verdict(True), *(Verdict(False, "wrong_answer", "", s) for s in (0, 0, 0.5, 0.5))]
    samples = [
        Sample(rng.choice(verdicts), rng.random() < 0.5, rng.randint(1, 99)) for _ in range(5)
    ]
    *outcomes, beyond = resampling_outcomes(samples)
    for tries, outcome in enumerate(outcomes, 1):
        every = [ask_again(order) for order in permutations(samples, tries)]
        assert outcome == pytest.approx((*map(fmean, zip(*every, strict=True)), 0))
    refused = not any(each.verdict.passed for each in samples)
    assert beyond == pytest.approx((*outcomes[-1][:2], refused * (1 - outcomes[-1].score)))


BUDGETS = [{"a": Outcome(0.2, 100)}, {"a": Outcome(0.6, 300, unseen=0.3)}]


def test_two_budgets_are_mixed_to_spend_the_same_tokens():
    mix = mix_to_meet({"a": Outcome(1, 150), "in no budget": Outcome(1, 999)}, BUDGETS)
    assert mean_of(mix.outcomes)[:2] == pytest.approx((0.3, 150))
    assert (mix.place, mix.slope, mix.short) == pytest.approx((0.25, 0.002, 0))


def test_beyond_its_last_budget_a_mix_is_short_and_at_best_solves_what_it_did_not_see():
    mix = mix_to_meet({"a": Outcome(1, 450)}, BUDGETS)
    assert (mix.short, mix.outcomes) == (150, BUDGETS[1])
    assert at_best(mix).outcomes["a"].score == pytest.approx(0.9)


def test_luck_that_both_solves_and_saves_tokens_widens_the_interval():
    problems = range(200)
    budgets = [dict.fromkeys(problems, each) for each in (Outcome(0, 0), Outcome(1, 200))]

    def gain(saved):
        own = {p: Outcome(p % 2, 90 + saved * (1 - 2 * (p % 2))) for p in problems}
        return gain_over(own, mix_to_meet(own, budgets))

    steady, lucky = gain(0), gain(90)
    assert steady.mean == pytest.approx(0.05) == lucky.mean
    assert lucky.se == pytest.approx(steady.se * 1.9)
    assert lucky.high - lucky.low > 1.7 * (steady.high - steady.low)
