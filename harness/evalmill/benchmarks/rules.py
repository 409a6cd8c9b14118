"""Which problems have their own rule for a right answer. The test kind `calls` applies them."""

from typing import Literal

RULES = (
    "equal",
    "same_set",
    "not_none",
    "anything",
    "equal_or_zero",
    "polynomial_root",
    "pyramid_surface",
    "padded_digit_distance",
)

# EvalPlus 0.3.1 picks these by function name; by id, a namesake cannot inherit one.
_SPECIAL = {
    "humaneval+": {"HumanEval/32": "polynomial_root"},
    "mbpp+": {
        **{f"Mbpp/{n}": "same_set" for n in (2, 7, 111, 140, 232, 249, 579, 769)},
        **{f"Mbpp/{n}": "not_none" for n in (737, 787, 794)},
        "Mbpp/164": "anything",
        "Mbpp/295": "equal_or_zero",
        "Mbpp/558": "padded_digit_distance",
        "Mbpp/581": "pyramid_surface",
    },
}


def rule_for(benchmark: Literal["humaneval+", "mbpp+"], task_id: str) -> str:
    return _SPECIAL[benchmark].get(task_id, "equal")
