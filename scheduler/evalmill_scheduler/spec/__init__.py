"""The sweep TOML: read where the user is, checked and expanded where it runs."""

from evalmill.settings import SweepBudget
from evalmill_scheduler.spec.assignments import Override, parse_assignment
from evalmill_scheduler.spec.resolution import resolve
from evalmill_scheduler.spec.submission import Submission, read_submission
from evalmill_scheduler.spec.sweep import PlannedCell, Sweep

__all__ = [
    "Override",
    "PlannedCell",
    "Submission",
    "Sweep",
    "SweepBudget",
    "parse_assignment",
    "read_submission",
    "resolve",
]
