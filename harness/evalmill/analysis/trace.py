"""A run's fate and its attempts, as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from evalmill.analysis import formatting
from evalmill.analysis.conduct import Conduct
from evalmill.analysis.repairs import is_accepted
from evalmill.analysis.results import answer, candidate_answers, outcome
from evalmill.analysis.tiers import Tiers, headline
from evalmill.languages.thinking import thinking_text
from evalmill.loop.result import Step
from evalmill.loop.selection import NO_ROOM_TO_SELECT
from evalmill.reply import Reply, Usage
from evalmill.sweepfile.records import AttemptRecord, CallRecord, Cell, RunRecord
from evalmill.wording import counted, plain

Fate = Literal[
    "passed",
    "repaired",
    "selected",
    "accepted",
    "wrong",
    "broken",
    "missed",
    "failed",
    "unfinished",
]
FATES: dict[Fate, str] = {
    "passed": "passed at once",
    "repaired": "repaired",
    "selected": "a later candidate passed",
    "accepted": "accepted but wrong",
    "wrong": "wrong",
    "broken": "broken by repair",
    "missed": "a right candidate lost",
    "failed": "run failed",
    "unfinished": "not finished",
}
PLAIN_FATES: dict[Fate, str] = {
    "passed": "passed",
    "accepted": "passed only the base tests",
    **{each: FATES[each] for each in ("wrong", "failed", "unfinished")},
}

_TURN = re.compile(r"(?:\A|\n\n)(System|User|Assistant):\n")


@dataclass(frozen=True)
class CheckResult:
    title: str
    passed: bool
    result: str
    reason: str


def visible(text: str) -> str:
    """A prompt or a reply, with whatever would hide or reorder its text spelled out."""
    return plain(text.replace("\r\n", "\n"))


def turns(prompt: str, replies: Iterable[str] = ()) -> list[tuple[str, str]]:
    """The roles and texts of a chat, which is stored as its transcript. Other prompts have none.

    No turn begins inside one of the run's `replies`, so that a model cannot speak as the user.
    """
    if not _TURN.match(prompt):
        return []
    longest_first = sorted(
        {each for each in replies if _TURN.search(f"{each}\n")}, key=len, reverse=True
    )
    found, at = [], 0
    while start := _TURN.match(prompt, at):
        ends = (start.end() + len(e) for e in longest_first if prompt.startswith(e, start.end()))
        whole = next(filter(None, (_TURN.match(prompt, each) for each in ends)), None)
        end = whole or _TURN.search(prompt, start.end())
        at = end.start() if end else len(prompt)
        found.append((start[1].lower(), prompt[start.end() : at]))
    return found


def is_alone(run: RunRecord, cell: Cell) -> bool:
    """Whether its one attempt is all that it could have had, so that nothing was decided."""
    return len(run.attempts) == 1 and Conduct.of(cell).is_plain


def ranking(run: RunRecord) -> list[AttemptRecord]:
    """Each candidate's answer, the best first."""
    return sorted(candidate_answers(run), key=lambda each: -(each.standing or 0))


def right_losers(run: RunRecord) -> list[AttemptRecord]:
    """The right answers that lost to a wrong one, the best first."""
    return [] if answer(run, "harness").grade.plus else [a for a in ranking(run) if a.grade.plus]


def fate_texts(conduct: Conduct) -> dict[Fate, str]:
    if conduct.selects:
        # The answer may be a later candidate's, even a repaired one.
        return FATES | {"passed": "passed, as attempt 1 did"}
    return PLAIN_FATES if conduct.is_plain else FATES


def fate(run: RunRecord, *, repairs: bool = True) -> Fate:
    """On the plus tests. Where nothing `repairs`, it is one of `PLAIN_FATES`."""
    first, last = answer(run, "baseline"), answer(run, "harness")
    if last.grade.plus:
        return "passed" if first.grade.plus else "repaired" if last.candidate == 1 else "selected"
    if right_losers(run):
        return "missed"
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
    if len(ranking(run)) > 1:
        return _selection(run)
    if run.degraded:
        return f"Degraded ({run.stop_reason}): attempt {run.chosen} was the best."
    return f"Attempt {run.chosen} is the answer." if len(run.attempts) > 1 else ""


def _selection(run: RunRecord) -> str:
    ranked, chosen = ranking(run), answer(run, "harness")
    equals = sum(each.standing == chosen.standing for each in ranked)
    tie = f", as the earliest of {equals:,} equals" if equals > 1 else ""
    said = [f"Candidate {chosen.candidate} of {len(ranked):,} was chosen{tie}."]
    if len(run.attempts) > len(ranked):
        said.append(f"Attempt {run.chosen} is the answer.")
    if run.stop_reason == NO_ROOM_TO_SELECT:
        said.append("The selector's prompt did not fit the model.")
    elif run.degraded:
        said.append(f"Degraded ({run.stop_reason}).")
    if lost := right_losers(run):
        others = f" and {counted(len(lost) - 1, 'other')} were" if len(lost) > 1 else " was"
        said.append(f"Candidate {lost[0].candidate}{others} right, and lost.")
    elif not chosen.grade.plus:
        said.append("None was right.")
    return " ".join(said)


def standings(run: RunRecord) -> dict[int, str]:
    """For each candidate, as short as keeps unequal ones apart."""
    scores = {each.candidate: each.standing or 0 for each in ranking(run)}
    for digits in (3, 6, 17):
        texts = {number: f"{score:.{digits}g}" for number, score in scores.items()}
        distinct = len(set(texts.values())) == len(set(scores.values()))
        if distinct and not any("e+" in text for text in texts.values()):
            break
    return texts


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


def run_facts(run: RunRecord) -> str:
    """The whole of what it took, where that is spread over calls or candidates."""
    if not run.calls and len(ranking(run)) < 2:
        return ""
    parts = [counted(len(run.attempts), "attempt")]
    parts += [counted(len(run.calls), "other call")] if run.calls else []
    spent = _spent(sum((each.usage for each in run.attempts), Usage()), 0.0)
    return " · ".join([" and ".join(parts), *spent])


def attempt_facts(run: RunRecord, attempt: AttemptRecord) -> str:
    """Without what its calls took, since each of those says so itself."""
    if any(call.attempt == attempt.number for call in run.calls):
        return _facts(attempt, attempt.reply.usage, 0.0)
    return _facts(attempt, attempt.usage, attempt.seconds)


def call_facts(call: CallRecord) -> str:
    return _facts(call, call.reply.usage, call.seconds)


def _spent(usage: Usage, seconds: float) -> list[str]:
    facts = []
    if usage.tokens is not None:
        facts.append(f"{usage.prompt_tokens:,} + {usage.completion_tokens:,} tokens")
    if usage.cost:
        facts.append(formatting.dollars(usage.cost))
    if seconds:
        facts.append(formatting.seconds(seconds))
    return facts


def _facts(made: AttemptRecord | CallRecord, usage: Usage, seconds: float) -> str:
    reply = made.reply
    facts = [f"by {made.model}"] if made.model else []
    facts += _spent(usage, seconds)
    if made.borrowed:
        facts.append("shared with another run")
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
