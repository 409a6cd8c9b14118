"""Validators. Each function here makes one: `Harness(agent, [python_syntax(), runs()])`."""

from evalmill.validators.combinators import all_of, any_of, vote
from evalmill.validators.judges import UnreadableJudgement, judge
from evalmill.validators.program import code_in, python_syntax
from evalmill.validators.sandboxed import base_tests, passes_tests, prompt_examples, runs
from evalmill.validators.schema import json_schema
from evalmill.validators.static import lint, type_check

__all__ = [
    "UnreadableJudgement",
    "all_of",
    "any_of",
    "base_tests",
    "code_in",
    "json_schema",
    "judge",
    "lint",
    "passes_tests",
    "prompt_examples",
    "python_syntax",
    "runs",
    "type_check",
    "vote",
]
