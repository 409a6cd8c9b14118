"""An input, and what was wrong with the output for it, in words."""

import os.path

from evalmill.testkinds.feedback import WIDTH, Failure, printable, shorten
from evalmill.testkinds.stdio.outputs import Difference

_LINE_WIDTH = 120


def subject(given: bytes) -> str:
    return f"Given the input\n{_text(given, 2 * WIDTH).rstrip()}\nthe program"


def wrong_output(given: bytes, difference: Difference) -> Failure:
    actual, expected = difference.actual, difference.expected
    if actual is None:
        what = "printed nothing" + (" more" if difference.number > 1 else "")
        what += f", where line {difference.number} should be {_line(expected or b'', 0)}"
    elif expected is None:
        what = (
            f"printed {_line(actual, 0)} as line {difference.number}, where the output should end"
        )
    else:
        shared = len(os.path.commonprefix([actual.strip(), expected.strip()]))  # noqa: RUF071
        start = 0 if shared < _LINE_WIDTH - 20 else shared - _LINE_WIDTH // 2
        what = f"printed {_line(actual, start)} as line {difference.number}"
        what += f", expected {_line(expected, start)}"
    return Failure("wrong_answer", printable(f"{subject(given)} {what}"))


def refused_output(given: bytes, actual: bytes) -> Failure:
    what = f"printed an answer that is not right:\n{_text(actual, WIDTH).rstrip()}"
    return Failure("wrong_answer", printable(f"{subject(given)} {what}"))


def _line(line: bytes, start: int) -> str:
    return repr(("..." if start else "") + _text(line.strip()[start:], _LINE_WIDTH))


def _text(data: bytes, width: int) -> str:
    return shorten(data[: 4 * width + 16].decode(errors="replace").replace("\r\n", "\n"), width)
