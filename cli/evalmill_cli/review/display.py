"""The reviews that wait in a checkpoint, as text or JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from evalmill.errors import InputError
from evalmill.hashing import content_hash
from evalmill.loop.result import Attempt
from evalmill.loop.review import Review, pending_reviews
from evalmill.wording import plain
from evalmill_cli.terminal import print_json, stdout

_WHY = {
    "passed": "its answer passed, and needs your approval",
    "attempts": "its attempts ran out",
    "repeated": "its attempts repeat themselves",
    "context_overflow": "its next prompt does not fit the model",
    "unknown_usage": "it has a budget, and its agent does not report what it spends",
}


def id_of(review: Review) -> str:
    """It changes with the attempts, so a decision cannot land on answers that were not seen."""
    return content_hash(review.key)[:8]


def waiting_in(file: Path, review_id: str | None) -> list[Review]:
    reviews = pending_reviews(file)
    chosen = [each for each in reviews if review_id in (None, id_of(each))]
    if review_id is not None and not chosen:
        raise InputError(f"No review {review_id!r} waits in {file}. Waiting: {listed(reviews)}.")
    return chosen


def listed(reviews: Sequence[Review]) -> str:
    return ", ".join(_title(each) for each in reviews) or "none"


def print_as_json(reviews: Sequence[Review]) -> None:
    def as_json(review: Review) -> dict[str, object]:
        fields = {name: getattr(review, name) for name in ("stage", "reason", "task", "proposed")}
        return {"id": id_of(review), **fields, "attempts": list(map(_as_json, review.attempts))}

    print_json(list(map(as_json, reviews)))


def show(review: Review) -> None:
    why = _WHY.get(review.reason, f"it reached its limit on {review.reason}")
    _heading(f"Review {_title(review)}: {why}.")
    _heading("\nTask")
    _quote(review.task)
    for attempt in review.attempts:
        verdict = attempt.verdict
        outcome = "passed" if verdict.passed else f"failed ({' '.join(verdict.kind.split())})"
        mark = ", proposed" if attempt.number == review.proposed else ""
        _heading(f"\nAttempt {attempt.number}{mark}: {outcome}, score {verdict.score:.2f}")
        _quote(attempt.output)
        if verdict.reason and all(verdict.reason != issue.text for issue in verdict.issues):
            _quote(verdict.reason, "  ! ")
        for issue in verdict.issues:
            _quote(f"{issue.severity}: {issue.text}", "  ! ")
    stdout.print()


def _title(review: Review) -> str:
    return id_of(review) + (f" ({review.stage})" if review.stage else "")


def _as_json(attempt: Attempt) -> dict[str, object]:
    verdict = asdict(attempt.verdict)
    if abs(attempt.verdict.score) == float("inf"):
        verdict["score"] = None
    return {"number": attempt.number, "output": attempt.output, "verdict": verdict}


def _heading(text: str) -> None:
    stdout.print(plain(text), style="bold", soft_wrap=True)


def _quote(text: str, margin: str = "  | ") -> None:
    """Behind a margin, so that an answer cannot pass for our own lines."""
    lines = plain(text.replace("\r\n", "\n")).splitlines() or [""]
    stdout.print("\n".join(margin + line for line in lines), soft_wrap=True)
