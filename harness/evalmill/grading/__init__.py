"""Running a program against a problem's tests, and comparing its answers outside the sandbox."""

from evalmill.grading.cache import GradingCache, SharedVerdicts
from evalmill.grading.grade import Grade
from evalmill.grading.grader import Grader

__all__ = ["Grade", "Grader", "GradingCache", "SharedVerdicts"]
