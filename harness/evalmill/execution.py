"""What a program did with one input."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Execution:
    """One call of a function, or one run of a script.

    `value` is what it returned, as plain data, or `...` if that is over 4 KB. `output` is the start
    of what it printed. `error` is empty unless it raised, crashed or ran out of time. Two gave the
    same answer if their `answer` is equal, however large that was. It is "" for an error, for None,
    for an object that cannot be compared and for a script that printed nothing. `variables` has the
    last values of the program's own, if traced.
    """

    value: Any = None
    output: str = ""
    error: str = ""
    answer: str = ""
    variables: str = ""
