"""Repair strategies: what to ask next, and of whom."""

from evalmill.repair.prompting import feedback, resample
from evalmill.repair.routing import best_of, escalate, route
from evalmill.repair.strategy import Plan, RepairRequest, RepairStrategy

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
