"""A person's part in a run. It goes through the checkpoint, so nothing has to stay alive."""

import getpass
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from evalmill.errors import EvalmillError, InputError
from evalmill.loop.checkpoint_file import CheckpointFile, damaged, read_lines
from evalmill.loop.journal import reply_from_dict, verdict_from_dict
from evalmill.loop.result import Action, Attempt, Decision
from evalmill.reply import Usage


@dataclass(frozen=True)
class Review:
    """A run that waits. `proposed` is the number of its best attempt, and `reason` why it stopped.

    Each method writes the decision to the checkpoint. The run acts on it when it is run again.
    """

    checkpoint: Path
    key: str
    stage: str
    task: str
    attempts: tuple[Attempt, ...]
    proposed: int
    reason: str

    def accept(self, attempt: int | None = None, *, by: str | None = None) -> None:
        self._decide("accept", attempt, "", by)

    def edit(self, text: str, attempt: int | None = None, *, by: str | None = None) -> None:
        """Make `text` the run's answer. It is not validated."""
        if not text.strip():
            raise InputError("The edited answer is empty. To give no answer, reject it.")
        self._decide("edit", attempt, text, by)

    def retry(self, note: str = "", attempt: int | None = None, *, by: str | None = None) -> None:
        """Grant one more attempt, whatever the run's budget, with `note` in its prompt."""
        self._decide("retry", attempt, note, by)

    def reject(self, reason: str = "", *, by: str | None = None) -> None:
        self._decide("reject", None, reason, by)

    def _decide(self, action: Action, attempt: int | None, text: str, by: str | None) -> None:
        number = self.proposed if attempt is None else attempt
        if number not in range(1, len(self.attempts) + 1):
            raise InputError(f"There is no attempt {number}: choose 1 to {len(self.attempts)}.")
        now = datetime.now(UTC).isoformat(timespec="seconds")
        decision = Decision(action, number, text, _user() if by is None else by, now)
        with closing(CheckpointFile(self.checkpoint)) as file:
            if self.key not in ReviewQueue(self.checkpoint, file.lines).waiting:
                raise InputError(f"That review in {self.checkpoint} is no longer waiting.")
            file.append({"decided": self.key, "decision": asdict(decision)})


class ReviewNeeded(EvalmillError):
    """A pause for a person. Decide, then run it again with the same checkpoint."""

    def __init__(self, checkpoint: Path) -> None:
        super().__init__(checkpoint)
        self.checkpoint = checkpoint

    def __str__(self) -> str:
        return (
            f"The run waits for a person: use `evalmill review {self.checkpoint}`, then rerun it."
        )


def pending_reviews(checkpoint: str | PathLike[str]) -> list[Review]:
    path = Path(checkpoint)
    return list(ReviewQueue(path, read_lines(path)).waiting.values())


class ReviewQueue:
    """The reviews in a checkpoint's lines: those that wait, and the decisions made."""

    def __init__(self, path: Path, lines: Iterable[dict[str, Any]] = ()) -> None:
        self.waiting: dict[str, Review] = {}
        self.decisions: dict[str, Decision] = {}
        for line in lines:
            try:
                if "waiting" in line:
                    reviews = (_review_from(path, fields) for fields in line["waiting"])
                    self.waiting = {review.key: review for review in reviews}
                elif "decided" in line:
                    self.decisions[line["decided"]] = Decision(**line["decision"])
                    self.waiting.pop(line["decided"], None)
            except (KeyError, TypeError, ValueError, AttributeError):
                raise damaged(path, line["line"]) from None


def waiting_line(reviews: Iterable[Review]) -> dict[str, Any]:
    """The line that replaces the list of waiting reviews."""
    listed = [asdict(review) for review in reviews]
    for fields in listed:
        del fields["checkpoint"]
    return {"waiting": listed}


def _review_from(path: Path, fields: dict[str, Any]) -> Review:
    def attempt(each: dict[str, Any]) -> Attempt:
        parts = (
            reply_from_dict(each["reply"]),
            verdict_from_dict(each["verdict"]),
            Usage(**each["usage"]),
        )
        return Attempt(each["number"], each["prompt"], *parts, each["seconds"])

    return Review(path, **{**fields, "attempts": tuple(map(attempt, fields["attempts"]))})


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""
