"""The base and plus result of an attempt."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grade:
    """`plus` needs `base` too. `kind` and `reason` tell of the first test that failed."""

    base: bool
    plus: bool
    kind: str
    reason: str = ""
