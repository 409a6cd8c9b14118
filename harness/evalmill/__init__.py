"""Evaluate code models, and make an unreliable agent dependable: generate, validate, repair."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalmill.errors import ContextOverflow, EvalmillError, InputError
    from evalmill.execution import Execution
    from evalmill.harness import Harness
    from evalmill.loop.budget import Budget, BudgetReached
    from evalmill.loop.context import Agent, Context, Selector, Validator
    from evalmill.loop.inner_calls import ask, ask_sync
    from evalmill.loop.result import Attempt, Decision, Result, Step
    from evalmill.loop.review import Review, ReviewNeeded, pending_reviews
    from evalmill.model import ModelAgent
    from evalmill.notebook import Sweeps, load, run, run_async
    from evalmill.plugins.toolbox import Toolbox
    from evalmill.reply import Reasoning, Reply, Usage
    from evalmill.verdict import Issue, Verdict

__all__ = [
    "Agent",
    "Attempt",
    "Budget",
    "BudgetReached",
    "Context",
    "ContextOverflow",
    "Decision",
    "EvalmillError",
    "Execution",
    "Harness",
    "InputError",
    "Issue",
    "ModelAgent",
    "Reasoning",
    "Reply",
    "Result",
    "Review",
    "ReviewNeeded",
    "Selector",
    "Step",
    "Sweeps",
    "Toolbox",
    "Usage",
    "Validator",
    "Verdict",
    "ask",
    "ask_sync",
    "load",
    "pending_reviews",
    "run",
    "run_async",
]

# Loaded on first use, lightest first, so that no command pays for the graph without needing it.
_MODULES = (
    *("errors", "reply", "verdict", "execution", "loop.context", "loop.result", "loop.budget"),
    *("loop.review", "model", "loop.inner_calls", "plugins.toolbox", "harness"),
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("pipeline", "repair", "validators"):
            return importlib.import_module(f"evalmill.{name}")
        if name in ("Sweeps", "load", "run", "run_async"):
            return getattr(importlib.import_module("evalmill.notebook"), name)
        for module in _MODULES if name in __all__ else ():
            if name in (found := vars(importlib.import_module(f"evalmill.{module}"))):
                return found[name]
        raise AttributeError(f"module 'evalmill' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
