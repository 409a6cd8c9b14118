"""Repair strategies: what to ask next, and of whom."""

from evalmill.loop.strategy import Plan, RepairRequest, RepairStrategy
from evalmill.repair.prompts import feedback, resample
from evalmill.repair.routing import best_of, escalate, route

__all__ = [
    "Plan",
    "RepairRequest",
    "RepairStrategy",
    "best_of",
    "escalate",
    "feedback",
    "resample",
    "route",
]
