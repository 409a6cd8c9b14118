"""The sweep TOML: read where the user is, checked and expanded where it runs."""

from evalmill.settings import SweepBudget
from evalmill_scheduler.spec.resolution import resolve
from evalmill_scheduler.spec.submission import Submission, read_submission
from evalmill_scheduler.spec.sweep import PlannedCell, Sweep

__all__ = ["PlannedCell", "Submission", "Sweep", "SweepBudget", "read_submission", "resolve"]
