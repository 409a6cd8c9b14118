"""What a new user may pass by mistake is taken as meant, or refused with the reason."""

from decimal import Decimal

import numpy as np
import pytest

from evalmill import Harness, InputError, Reply, Usage, Verdict, repair
from tests.support.agents import Says


async def test_other_libraries_numbers_survive_a_checkpoint(tmp_path):
    agent = Says(Reply("a", np.int64(3), 2.0, cost=Decimal("0.5")))
    for _ in range(2):
        result = await Harness(agent, lambda output: np.True_).run("t", checkpoint=tmp_path / "run")
        assert (result.degraded, result.usage) == (False, Usage(3, 2, 0.5))
    assert len(agent.prompts) == 1


@pytest.mark.parametrize("usage", [{"cost": np.nan}, {"cost": -1}, {"prompt_tokens": "3"}])
async def test_usage_that_would_defeat_a_budget_is_refused(usage):
    with pytest.raises(ValueError, match=next(iter(usage))):
        await Harness(Says(Reply("a", **usage)), bool).run("t")


def test_issues_are_not_bare_strings():
    with pytest.raises(TypeError, match=r'Issue\("major"'):
        Verdict(False, issues=["Too long."])


@pytest.mark.parametrize(
    ("make", "argument"),
    [(repair.route, {"timeout": "resample"}), (repair.escalate, "large"), (repair.best_of, [str])],
)
def test_a_strategy_refuses_a_name_or_a_list_before_any_call(make, argument):
    with pytest.raises(InputError, match="themselves"):
        make(argument)
