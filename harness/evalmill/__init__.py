"""Make an unreliable agent dependable: generate, validate, repair."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalmill.errors import ContextOverflow, EvalmillError, InputError
    from evalmill.harness import Harness
    from evalmill.loop.budget import Budget, BudgetReached
    from evalmill.loop.context import Agent, Context, Validator
    from evalmill.loop.inner_calls import ask, ask_sync
    from evalmill.loop.result import Attempt, Decision, Result, Step
    from evalmill.loop.review import Review, ReviewNeeded, pending_reviews
    from evalmill.model import ModelAgent
    from evalmill.plugins.toolbox import Toolbox
    from evalmill.reply import Reply, Usage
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
    "Harness",
    "InputError",
    "Issue",
    "ModelAgent",
    "Reply",
    "Result",
    "Review",
    "ReviewNeeded",
    "Step",
    "Toolbox",
    "Usage",
    "Validator",
    "Verdict",
    "ask",
    "ask_sync",
    "pending_reviews",
]

# Loaded on first use, so that a command which needs one small module does not pay for the graph.
_MODULES = {
    "loop.inner_calls": ("ask", "ask_sync"),
    "loop.budget": ("Budget", "BudgetReached"),
    "loop.context": ("Agent", "Context", "Validator"),
    "errors": ("ContextOverflow", "EvalmillError", "InputError"),
    "harness": ("Harness",),
    "model": ("ModelAgent",),
    "reply": ("Reply", "Usage"),
    "loop.result": ("Attempt", "Decision", "Result", "Step"),
    "loop.review": ("Review", "ReviewNeeded", "pending_reviews"),
    "plugins.toolbox": ("Toolbox",),
    "verdict": ("Issue", "Verdict"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("pipeline", "repair", "validators"):
            return importlib.import_module(f"evalmill.{name}")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"evalmill.{module}"), name)
        raise AttributeError(f"module 'evalmill' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
