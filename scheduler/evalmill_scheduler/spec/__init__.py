"""The sweep TOML: read where the user is, checked and expanded where it runs."""

from evalmill_scheduler.spec.resolution import resolve
from evalmill_scheduler.spec.server_ref import ServerRef
from evalmill_scheduler.spec.submission import Submission, read_submission
from evalmill_scheduler.spec.sweep import PlannedCell, Sweep, SweepBudget

__all__ = [
    "PlannedCell",
    "ServerRef",
    "Submission",
    "Sweep",
    "SweepBudget",
    "read_submission",
    "resolve",
]
