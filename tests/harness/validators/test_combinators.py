import asyncio

import pytest

from evalmill import Harness, InputError, Verdict
from evalmill.validators import all_of, any_of, judge, python_syntax, vote
from tests.support.agents import Says, paid

CLEAN = paid('{"issues": []}')
FLAWED = paid('{"issues": [{"severity": "major", "text": "Too long."}]}')


def scoring(score):
    return lambda output: Verdict(score == 1, score=score)


async def test_all_tries_cheap_checks_first_and_stops_early():
    critic = Says(CLEAN)
    check = all_of(judge(critic, "Good."), python_syntax())
    assert ((await check("def (")).kind, critic.prompts) == ("syntax_error", [])
    assert (await check("x = 1")).passed
    assert len(critic.prompts) == 1


async def test_getting_further_through_all_scores_higher():
    early = await all_of(scoring(0.9), scoring(1))("")
    late = await all_of(scoring(1), scoring(0))("")
    assert (early.score, late.score) == (0.45, 0.5)


async def test_any_stops_at_a_pass_or_gives_the_nearest_miss():
    assert (await any_of(scoring(0), scoring(1), pytest.fail)("")).passed
    assert await any_of(scoring(0.2), scoring(0.6), scoring(0.4))("") == Verdict(False, score=0.6)


@pytest.mark.parametrize(
    ("scores", "needed", "passed"),
    [
        ((1, 1, 0), None, True),
        ((1, 0, 0), None, False),
        ((1, 0), None, False),
        ((1, 1, 0), 3, False),
    ],
)
async def test_a_vote_takes_a_majority_unless_told(scores, needed, passed):
    assert (await vote(*map(scoring, scores), needed=needed)("")).passed == passed


async def test_one_judge_thrice_votes_at_once_with_three_seeds_and_resumes(tmp_path):
    barrier, critic = asyncio.Barrier(3), Says(FLAWED, CLEAN, FLAWED)

    async def together(prompt, context):
        await asyncio.wait_for(barrier.wait(), 60)
        return await critic(prompt, context)

    harness = Harness(Says(paid("text")), vote(*[judge(together, "Good.")] * 3), 1)
    result = await harness.run("task", checkpoint=tmp_path / "run")
    assert (result.degraded, result.usage.tokens, len(set(critic.seeds))) == (True, 40, 3)
    assert [issue.text for issue in result.attempts[0].verdict.issues] == ["Too long."]
    assert await harness.run("task", checkpoint=tmp_path / "run") == result


async def test_a_members_fault_is_not_a_vote():
    with pytest.raises(ZeroDivisionError):
        await vote(scoring(1), scoring(1), lambda output: 1 / 0)("")


@pytest.mark.parametrize("make", [all_of, lambda: any_of("syntax"), lambda: vote(bool, needed=2)])
def test_a_combinator_that_cannot_work_is_refused(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize(
    "make", [lambda: Harness(str, python_syntax), lambda: Harness(str, [bool, python_syntax])]
)
def test_a_maker_that_was_not_called_is_refused_before_any_model_call(make):
    with pytest.raises(InputError, match=r"python_syntax\(\.\.\.\)"):
        make()
