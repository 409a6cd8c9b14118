"""A planner, two coders and a lead behind one function, which the harness treats as one agent.

python examples/team.py --model NAME
"""

import argparse
import asyncio

from evalmill import Agent, Harness, ModelAgent, ask
from evalmill.validators import code_in, lint, passes_tests

TASK = "Write a Python function initials(name) that turns 'ada king lovelace' into 'A.K.L.'."
TESTS = """
def test_each_word_gives_a_letter():
    assert initials("ada king lovelace") == "A.K.L."

def test_extra_spaces_do_not_count():
    assert initials("  grace   hopper ") == "G.H."
"""


def team_of(model: Agent) -> Agent:
    """Each `ask` is counted against the run's budget, and kept in its checkpoint."""

    async def team(task: str) -> str:
        plan = await ask(model, f"Plan this in three short steps, with no code.\n\n{task}")
        brief = f"{task}\n\nFollow this plan:\n{plan.text}"
        first, second = await asyncio.gather(
            ask(model, f"Write the simplest code you can.\n\n{brief}"),
            ask(model, f"Write code that minds the edge cases.\n\n{brief}"),
        )
        drafts = f"Draft 1:\n{first.text}\n\nDraft 2:\n{second.text}"
        final = await ask(model, f"Merge the drafts into one code block.\n\n{task}\n\n{drafts}")
        return final.text

    return team


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a team of agents as one.")
    parser.add_argument("--model", required=True)
    parser.add_argument("--url", default="http://localhost:8000/v1")
    parser.add_argument("--sandbox", choices=["auto", "docker", "local"], default="auto")
    options = parser.parse_args()

    team = team_of(ModelAgent(options.model, options.url, temperature=0.7))
    checks = [passes_tests(TESTS, sandbox=options.sandbox), lint()]
    result = Harness(team, checks, max_attempts=3).run_sync(TASK)

    print(code_in(result.output))
    for attempt in result.attempts:
        print(f"Attempt {attempt.number}: {attempt.verdict.kind}, {attempt.usage.tokens} tokens")
    if result.degraded:
        print("No attempt passed. The code above is the best of them.")


if __name__ == "__main__":
    main()
