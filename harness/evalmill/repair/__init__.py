"""Repair strategies: what to ask next, and of whom."""

from evalmill.loop.strategy import Plan, RepairRequest, RepairStrategy, plan_of
from evalmill.repair.conversing import conversation
from evalmill.repair.prompts import feedback, resample
from evalmill.repair.reflecting import reflection
from evalmill.repair.routing import best_of, escalate, route

__all__ = [
    "Plan",
    "RepairRequest",
    "RepairStrategy",
    "best_of",
    "conversation",
    "escalate",
    "feedback",
    "plan_of",
    "reflection",
    "resample",
    "route",
]
