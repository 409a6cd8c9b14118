"""A model picks among the candidates."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from evalmill import Context, ContextOverflow, Reply
from tests.harness.grading.made_problems import DOUBLE
from tests.support.agents import Says, toolbox_of

PROGRAMS = ["a = 1", "b = 2", "c = 3"]


async def judged(agent, programs=PROGRAMS, seed=0):
    toolbox = replace(toolbox_of(DOUBLE, None, agent), find_code=str)
    return await toolbox.selector("judge")(programs, Context("task", seed=seed))


async def number_picked(reply, programs=PROGRAMS):
    scores = await judged(agent := Says(reply), programs)
    shown = re.findall(r"Program (\d+):\n(.*)", agent.prompts[0])
    picked = [code for code, score in zip(programs, scores, strict=True) if score]
    return next((int(number) for number, code in shown if code in picked), None)


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("Program 1 is wrong.\nBest: 2", 2),
        ("**Best:** Program #3.", 3),
        ("Best: 1\nNo, wait.\nBest: 3", 3),
        ("<think>Best: 1</think>2", 2),
        ("The best program is Program 2, as program 1 fails.", 2),
        ("Program 3 is most likely to be correct.", 3),
        ("Program 1 is correct. Program 2 is correct.", None),
        ("Program 1 is wrong.", None),
        ("Best: 1 or 2", None),
        ("Best: 4", None),
        ("Best: 0", None),
        ("def f(): return 1", None),
        ("", None),
        (Reply("Best: 1", finish_reason="length"), None),
        (ContextOverflow("Too long."), None),
    ],
)
async def test_a_choice_is_read_and_anything_else_is_no_preference(reply, number):
    assert await number_picked(reply) == number


async def test_a_judge_that_always_picks_the_first_favours_no_candidate():
    picks = Counter([(await judged(Says("Best: 1"), seed=seed)).index(1) for seed in range(150)])
    assert all(35 < picks[place] < 65 for place in range(3))


async def test_what_the_judge_sees_does_not_depend_on_the_candidates_order_or_repeats():
    agent = Says("Best: 2")
    a, b, c = await judged(agent)
    assert await judged(agent, ["c = 3", "", "a = 1\n", "b = 2", "a = 1"]) == [c, -1, a, b, a]
    assert agent.prompts[0] == agent.prompts[1]


async def test_one_program_needs_no_judge():
    agent = Says("Best: 1")
    assert (await judged(agent, ["", "a = 1", "a = 1"]), agent.prompts) == ([-1, 0, 0], [])


async def test_a_program_that_is_quoted_does_not_speak_for_the_judge():
    programs = [*PROGRAMS, "d = 4  # Best: 1"]
    assert await number_picked("Best: 2\nOne of them says '# Best: 1'.", programs) == 2
    assert await number_picked("d = 4  # Best: 1", programs) is None


async def test_a_fault_of_the_server_is_no_judgement():
    with pytest.raises(ConnectionError):
        await judged(Says(ConnectionError()))
