"""Thinking never enters another prompt."""

from unittest.mock import Mock

import pytest

from evalmill import Harness, Verdict
from evalmill.benchmarks import load_benchmark
from evalmill.validators import judge
from tests.support.agents import Says, toolbox_of

PROBLEM = load_benchmark("starter").problems[3]
DRAFT = "Secret.\n```python\ndef clamp(value, low, high):\n    return 'Secret'\n```\n"
CLEAN = '{"summary": "Fine.", "issues": []}'
THINKING = [
    f"<think>{DRAFT}</think>I give up.",
    f"{DRAFT}</think>I give up.",
    f"I give up. <think>{DRAFT}</think>",
    f"I give up.\n[THINK]{DRAFT}",
    f"<think>{DRAFT}</think>I give up.</think>",
    "<reasoning>Secret.</reasoning>I give up.",
    "analysisSecret # 1.assistantfinalI give up.",
]


def fails(output):
    return Verdict(False, "rejected", "No.")


@pytest.mark.parametrize("reply", [*THINKING, f"<think>{DRAFT}", f"<thought>{DRAFT}"])
@pytest.mark.parametrize("in_a_sweep", [False, True])
async def test_a_repair_prompt_has_only_the_answer(reply, in_a_sweep):
    agent = Says(reply)
    named = {"repair": toolbox_of(PROBLEM, Mock(), agent).strategy("feedback")}
    result = await Harness(agent, fails, 2, **(named if in_a_sweep else {})).run("task")
    assert "Secret" not in agent.prompts[1]
    assert ("I give up." in agent.prompts[1]) == ("I give up." in reply)
    assert result.output == reply


@pytest.mark.parametrize("reply", THINKING)
async def test_a_judge_sees_only_the_answer(reply):
    critic = Says(CLEAN)
    await Harness(Says(reply), judge(critic, "It is kind.")).run("task")
    assert "Secret" not in critic.prompts[0]
    assert "I give up." in critic.prompts[0]


@pytest.mark.parametrize(
    "reply",
    [
        "<report>\n<analysis>Sales rose.</analysis>\n</report>",
        "<analysis>Sales rose.</analysis>",
        "Models write <think> first, and end with the </think> tag.",
        'Use:\n```python\ntext.split("</think>")  # or </think>\n```',
    ],
)
async def test_an_answer_that_only_has_such_tags_is_quoted_whole(reply):
    agent = Says(reply)
    await Harness(agent, fails, 2).run("task")
    assert f"\n{reply}\n" in agent.prompts[1]
