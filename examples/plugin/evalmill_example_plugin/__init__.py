"""One part of each kind. A function's parameters after the first are its options in a sweep."""

from collections.abc import Sequence
from pathlib import Path

from evalmill import Agent, Reply, Selector, Toolbox, Validator, Verdict, ask
from evalmill.repair import RepairRequest, RepairStrategy


def plan_first(model: Agent, steps: int = 3) -> Agent:
    """Two calls of the sweep's model as one agent: a plan, then the code."""

    async def agent(prompt: str) -> Reply:
        plan = await ask(model, f"Plan this in {steps} steps, with no code.\n\n{prompt}")
        return await ask(model, f"{prompt}\n\nFollow this plan:\n{plan.text}")

    return agent


def short(toolbox: Toolbox, lines: int = 20) -> Validator:
    async def validator(reply: str) -> Verdict:
        count = len((await toolbox.code_in(reply)).strip().splitlines())
        if count <= lines:
            return Verdict(True)
        return Verdict(False, "too_long", f"It has {count} lines. Use {lines} at most.")

    return validator


def explain_first(toolbox: Toolbox) -> RepairStrategy:
    async def strategy(request: RepairRequest) -> str:
        code = await toolbox.code_in(request.attempt.output)
        return (
            f"{request.task}\n\nThis code failed:\n{code}\n{request.attempt.verdict.reason}\n\n"
            "Explain the mistake in one sentence, then write the corrected code."
        )

    return strategy


def shortest(toolbox: Toolbox) -> Selector:
    async def selector(replies: Sequence[str]) -> list[float]:
        programs = [await toolbox.code_in(reply) for reply in replies]
        return [1 / len(program) if program else 0 for program in programs]

    return selector


def word_puzzles() -> Path:
    return Path(__file__).with_name("word_puzzles.jsonl")
