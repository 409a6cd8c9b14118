"""The selectors that need no model, by their names."""

from dataclasses import replace

import pytest

from evalmill import Context, InputError, Reply
from evalmill.benchmarks import load_benchmark
from evalmill.plugins import registry
from evalmill.problem_toolbox import toolbox_of
from evalmill_sandbox.errors import SandboxError

# Its base inputs are (2, 3), (5, 5), (1, 10) and (7, 4).
PROBLEM = load_benchmark("starter").problems[0]


def reply(value):
    return f"```python\ndef {PROBLEM.entry_point}(w, h):\n    return {value}\n```"


RIGHT, ALSO_RIGHT, WRONG = reply("2 * (w + h)"), reply("w + w + h + h"), reply("w * h")
SQUARES_ONLY, FAILS_ONCE = reply("4 * w"), reply("w * h + 0 // (w - h)")


@pytest.fixture
def toolbox(grader):
    return toolbox_of(PROBLEM, grader, continues=False)


async def scores(toolbox, part, *replies):
    return await toolbox.selector(part)(replies, Context(PROBLEM.prompt))


async def test_base_tests_score_the_fraction_that_pass(toolbox):
    replies = (WRONG, SQUARES_ONLY, RIGHT, "No code.")
    assert await scores(toolbox, "base-tests", *replies) == [0, 0.25, 1, 0]


async def test_agreement_counts_equal_outputs_and_knows_no_right_answer(toolbox):
    blind = replace(toolbox, check_base=None)
    replies = (RIGHT, WRONG, ALSO_RIGHT, WRONG, SQUARES_ONLY, WRONG)
    assert await scores(blind, "agreement", *replies) == [2, 3, 2, 3, 1, 3]


async def test_programs_that_fail_or_return_only_none_get_no_vote(toolbox):
    silent = (FAILS_ONCE, reply("None"), "No code.") * 2
    sometimes = reply("w if w == h else None")
    assert await scores(toolbox, "agreement", *silent, sometimes) == [0] * 6 + [1]


async def test_agreement_on_written_inputs_passes_over_one_that_no_program_takes(toolbox):
    calls = ("(3, 3) == 0", "(4, 4) == 0", "('a',) == 0")
    written = Reply("\n".join(f"assert {PROBLEM.entry_point}{call}" for call in calls))
    toolbox = replace(toolbox, ask_once=lambda *asked: lambda: written)
    part, replies = {"name": "agreement", "inputs": "own"}, (RIGHT, WRONG, SQUARES_ONLY, FAILS_ONCE)
    assert await scores(toolbox, part, *replies) == [2, 1, 2, 0]
    written = Reply("I cannot.")
    assert await scores(toolbox, part, *replies) == [0] * 4


def test_the_options_of_written_inputs_are_not_passed_over_in_silence(toolbox):
    with pytest.raises(InputError, match='inputs = "own"'):
        toolbox.selector({"name": "agreement", "count": 3})


@pytest.mark.parametrize("name", ["base-tests", "agreement"])
async def test_a_fault_of_the_sandbox_is_no_lost_vote(name):
    class Broken:
        def __getattr__(self, name):
            return self.fail

        def find_code(self, problem, reply, continues):
            return reply

        async def fail(self, *given, **named):
            raise SandboxError("It is gone.")

    with pytest.raises(SandboxError):
        await scores(toolbox_of(PROBLEM, Broken(), continues=False), name, RIGHT, WRONG)


@pytest.fixture
def asked(monkeypatch):
    """What a selector `letter` was asked. It is not async, and scores one letter of each reply."""
    asked, load = [], registry.load

    def letter(toolbox, at: int):
        def select(replies):
            asked.append(list(replies))
            return [ord(each[at]) for each in replies]

        return select

    monkeypatch.setattr(
        registry, "load", lambda group, name: letter if name == "letter" else load(group, name)
    )
    return asked


async def test_a_chain_asks_later_selectors_only_about_those_still_tied(toolbox, asked):
    part = {"name": "chain", "selectors": [{"name": "letter", "at": at} for at in range(3)]}
    assert await scores(toolbox, part, "azz", "baz", "bba") == [0, 1, 3]
    assert asked == [["azz", "baz", "bba"], ["baz", "bba"]]
    assert await scores(toolbox, part, "bbb", "bba", "bbb") == [3, 2, 3]


def test_a_chain_needs_a_selector(toolbox):
    with pytest.raises(InputError, match="wrong `selectors`"):
        toolbox.selector({"name": "chain", "selectors": []})
