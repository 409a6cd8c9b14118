"""Taking a decision from flags, or from a person at a terminal."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import typer

from evalmill.errors import InputError
from evalmill.files.text import read_text
from evalmill.loop.review import Review
from evalmill.wording import plain
from evalmill_cli.review.display import listed, show
from evalmill_cli.terminal import say, stdout, warn

_MOST_BYTES = 16 << 20
_ACTIONS = ("accept", "edit", "retry", "reject", "skip")


def by_flag(
    file: Path,
    reviews: Sequence[Review],
    action: str,
    text: str,
    *,
    attempt: int | None,
    by: str | None,
) -> None:
    if not reviews:
        raise InputError(f"Nothing in {file} waits for review. After a decision, run it again.")
    if len(reviews) > 1:
        raise InputError(f"{len(reviews)} reviews wait. Choose one with --id: {listed(reviews)}.")
    if action == "edit":
        text = _read(Path("/dev/stdin" if text == "-" else text))
    _record(reviews[0], action, text, attempt, by)


def by_asking(file: Path, reviews: Sequence[Review], *, by: str | None) -> None:
    """Where nobody can be asked, it only shows them."""
    if not reviews:
        stdout.print(plain(f"Nothing in {file} waits for review."), soft_wrap=True)
        return
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    for review in reviews:
        show(review)
        while at_terminal and not _ask(review, by):
            pass
    if not at_terminal:
        which = " Choose the review with --id." if len(reviews) > 1 else ""
        say(f"Decide with --accept, --edit FILE, --retry NOTE or --reject REASON.{which}")


def _ask(review: Review, by: str | None) -> bool:
    """False if the person has to be asked again."""
    typed = typer.prompt("accept, edit, retry, reject or skip").strip().lower()
    actions = [action for action in _ACTIONS if action.startswith(typed)]
    if len(actions) != 1:
        return False
    (action,), number, text = actions, review.proposed, ""
    if action == "skip":
        return True
    if action != "reject" and len(review.attempts) > 1:
        number = typer.prompt("Which attempt", default=review.proposed, type=int)
        if not 1 <= number <= len(review.attempts):
            warn(f"There is no attempt {number}.")
            return False
    if action in ("retry", "reject"):
        text = typer.prompt(
            "Note" if action == "retry" else "Reason", default="", show_default=False
        )
    elif action == "edit":
        text = _edited(review.attempts[number - 1].output)
        if not text.strip():
            warn("Nothing was changed, or nothing was left.")
            return False
    try:
        _record(review, action, text, number, by)
    except InputError:
        if text:
            say(f"This was not recorded:\n{text}")
        raise
    return True


def _edited(answer: str) -> str:
    """Empty if the editor failed, or the answer is as it was."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="evalmill-review-") as folder:
        path = Path(folder, "answer.txt")
        path.write_text(answer, encoding="utf-8", errors="replace")
        before = _read(path)
        try:
            subprocess.run([*shlex.split(editor), str(path)], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError):
            warn(f"The editor {editor!r} failed. Set EDITOR, or use --edit FILE.")
            return ""
        after = _read(path)
    return "" if after.rstrip("\n") == before.rstrip("\n") else after


def _read(path: Path) -> str:
    return read_text(path, what="edited answer", max_bytes=_MOST_BYTES)


def _record(review: Review, action: str, text: str, attempt: int | None, by: str | None) -> None:
    match action:
        case "accept":
            review.accept(attempt, by=by)
        case "edit":
            review.edit(text, attempt, by=by)
        case "retry":
            review.retry(text, attempt, by=by)
        case _:
            review.reject(text, by=by)
    stdout.print(
        f"Recorded: {action}. Run the program again with the same checkpoint to go on.",
        soft_wrap=True,
    )
