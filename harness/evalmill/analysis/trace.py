"""A run's fate and its attempts, as text."""

from dataclasses import dataclass
from typing import Literal

from evalmill.analysis import formatting
from evalmill.analysis.repairs import is_accepted
from evalmill.analysis.results import answer, outcome
from evalmill.analysis.tiers import Tiers, headline
from evalmill.languages.thinking import thinking_text
from evalmill.loop.result import Step
from evalmill.reply import Reply
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill.wording import counted, plain

Fate = Literal["passed", "repaired", "accepted", "wrong", "broken", "failed", "unfinished"]
FATES: dict[Fate, str] = {
    "passed": "passed at once",
    "repaired": "repaired",
    "accepted": "accepted but wrong",
    "wrong": "wrong",
    "broken": "broken by repair",
    "failed": "run failed",
    "unfinished": "not finished",
}
PLAIN_FATES: dict[Fate, str] = {
    "passed": "passed",
    "accepted": "passed only the base tests",
    **{each: FATES[each] for each in ("wrong", "failed", "unfinished")},
}


@dataclass(frozen=True)
class CheckResult:
    title: str
    passed: bool
    result: str
    reason: str


def visible(text: str) -> str:
    """A prompt or a reply, with whatever would hide or reorder its text spelled out."""
    return plain(text.replace("\r\n", "\n"))


def fate(run: RunRecord, *, repairs: bool = True) -> Fate:
    """On the plus tests. Where nothing `repairs`, it is one of `PLAIN_FATES`."""
    first, last = answer(run, "baseline"), answer(run, "harness")
    if last.grade.plus:
        return "passed" if first.grade.plus else "repaired"
    if first.grade.plus:
        return "broken"
    accepted = is_accepted(last) if repairs else last.grade.base
    return "accepted" if accepted else "wrong"


def error_kinds(run: RunRecord) -> tuple[str, ...]:
    """Every kind of error that any attempt had, by the visible checks or by the tests."""
    kinds = {outcome(attempt) for attempt in run.attempts}
    kinds |= {a.verdict.kind for a in run.attempts if a.verdict and not a.verdict.passed}
    return tuple(sorted(kinds - {"passed"}))


def ending(run: RunRecord) -> str:
    if run.degraded:
        return f"Degraded ({run.stop_reason}): attempt {run.chosen} was the best."
    return f"Attempt {run.chosen} is the answer." if len(run.attempts) > 1 else ""


def checks(attempt: AttemptRecord, tiers: Tiers) -> list[CheckResult]:
    found = []
    if verdict := attempt.verdict:
        result = "passed" if verdict.passed else f"{verdict.kind}, score {verdict.score:.2f}"
        issues = [f"{issue.severity}: {issue.text}" for issue in verdict.issues]
        reason = "\n".join(filter(None, [verdict.reason, *issues]))
        found.append(CheckResult("visible checks", verdict.passed, result, reason))
    grade = attempt.grade
    passed, failed = "base and plus", "base passed, plus" if grade.base else "base"
    if len(tiers) == 1:
        passed = failed = headline(tiers)
    result = f"{passed} passed" if grade.plus else f"{failed} failed: {grade.kind}"
    told = verdict is not None and verdict.reason == grade.reason
    found.append(CheckResult("grade", grade.plus, result, "" if told else grade.reason))
    if grade.doubt:
        found.append(CheckResult("the problem", False, "is in doubt", grade.doubt))
    return found


def attempt_facts(attempt: AttemptRecord) -> str:
    usage, reply = attempt.usage, attempt.reply
    facts = []
    if usage.tokens is not None:
        facts.append(f"{usage.prompt_tokens:,} + {usage.completion_tokens:,} tokens")
    if usage.cost:
        facts.append(formatting.dollars(usage.cost))
    if attempt.seconds:
        facts.append(formatting.seconds(attempt.seconds))
    if reply.truncated:
        facts.append("cut off at the token limit")
    if retries := reply.transport_retries:
        facts.append(counted(retries, "transport retry", "transport retries"))
    return " · ".join(facts)


def thinking_of(reply: Reply, cell: Cell) -> str:
    """The reply's thinking without its markers, or ""."""
    models = filter(None, (cell.model, *cell.helpers.values()))
    markers = [pair for model in models for pair in model.reasoning_markers]
    return thinking_text(reply.reasoning, markers) if reply.reasoning else ""


def thinking_facts(reply: Reply, text: str) -> str:
    """What stands for the thinking while it is folded, or "" if there was none to speak of."""
    thought = reply.reasoning
    if thought is None or not (text.strip() or (thought.tokens and not thought.inline)):
        return ""
    if thought.tokens is None:
        facts = [counted(len(text), "character")]
    else:
        facts = [counted(thought.tokens, "token") + (" (estimated)" if thought.estimated else "")]
    if not text.strip():
        facts.append("the server kept its text")
    if not thought.closed:
        facts.append("never ended")
    return " · ".join(facts)


def step_facts(step: Step) -> str:
    seconds = formatting.seconds(step.seconds) if step.seconds >= 0.001 else "<1 ms"
    return f"{seconds}, {step.tokens:,} tokens" if step.tokens else seconds
