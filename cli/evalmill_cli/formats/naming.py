"""What a file's model is called on a leaderboard."""

import re
from pathlib import Path

from evalmill.errors import InputError
from evalmill.sweepfile.encoding import storable

_LONGEST_LABEL = 200
_BENCHMARK = r"(?:(?:humaneval|mbpp)(?:[_-]?plus|\+)?|livecodebench|bigcodebench)"
_AT_AN_END = re.compile(rf"^{_BENCHMARK}[_.-]+|[_.-]+{_BENCHMARK}$", re.I)
# What tools call their files and folders when nobody names them.
_USUAL = re.compile(
    rf"(?:samples?|generations?|(?:batch_?)?outputs?|(?:eval_|evalplus_)?results?|{_BENCHMARK}|)",
    re.I,
)


def row_from_name(name: str, path: Path) -> str:
    """`name` is the file's, without its ending. One model's files on two benchmarks share a row."""
    folders = [folder.name for folder in path.absolute().parents] if path.is_file() else []
    for each in (name, *folders[:2]):
        if not _USUAL.fullmatch(row := _AT_AN_END.sub("", each, count=1)):
            return storable(row)
    return storable(name)


def checked_label(label: str) -> str:
    if not label.strip() or not label.isprintable() or len(label) > _LONGEST_LABEL:
        raise InputError(f"--label must be 1 to {_LONGEST_LABEL} printable characters.")
    return label.strip()
