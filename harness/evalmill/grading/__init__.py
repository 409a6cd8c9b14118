"""Running a program against a problem's tests, and comparing its answers outside the sandbox."""

from evalmill.grading.cache import GradingCache, SharedVerdicts
from evalmill.grading.grader import Grader
from evalmill.verdict import Grade

__all__ = ["Grade", "Grader", "GradingCache", "SharedVerdicts"]
