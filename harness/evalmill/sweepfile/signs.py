"""The little that warnings and notes need to know of a run, so that nobody reads it again.

A sign is a fact about one reply or run. What it means depends on the cell: see analysis/warnings
and analysis/conduct.py.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from evalmill.reply import Reply, Usage
from evalmill.sweepfile.records import AttemptRecord, RunRecord
from evalmill.sweepfile.run_journal import by_candidate, is_inside_generate

Name = Literal[
    "truncated",
    "repair_truncated",
    "repair_refused",
    "selection_refused",
    "stopped",
    "stopped_before_code",
    "broken_off",
    "no_code",
    "answer_in_reasoning",
    "cut_while_thinking",
    "stopped_while_thinking",
    "thinking_left_open",
    "undecoded",
    "own_import",
    "other_import",
    "steered",
    "several_calls",
    "selector_calls",
    "repeated_candidates",
    "unrecorded",
]

_FENCE = "```"
_NEXT_FENCE = re.compile(rf"\s*+{_FENCE}")
# No context is this small, so such a count of tokens does not show what cut a reply.
_SMALLEST_CONTEXT = 128
# A name with a dot is that of a part which an installed package lacks.
_NO_MODULE = re.compile(r"raised ModuleNotFoundError: No module named '([A-Za-z]\w{0,39})'", re.A)
_ENDS_TOO_SOON = re.compile("was never closed|unterminated triple|expected an indented block")
# As g++, javac, node, tsc, rustc, go and bash put it.
_BUILD_ENDS_TOO_SOON = re.compile(
    r"end of (?:input|file)|'}' expected|unclosed delimiter|(?:unexpected|found) '?EOF"
)


class Sign(NamedTuple):
    """`detail` is a stop string, a module, the tokens of a cut reply, a use of the tests, or
    how many candidates began as an earlier one did.

    A run that 0.1 stored is "unrecorded": it kept neither its calls nor what steered it.
    """

    name: Name
    detail: str = ""


class RunSigns(NamedTuple):
    """`found` is of all its `replies`, and the rest of the first, with its reasoning.

    `after_code` is the share of the answer's characters that follow its code, if that passed.
    """

    problem: str
    sample: int
    replies: int
    digest: int
    characters: int
    after_code: float
    found: tuple[Sign, ...]


def signs_of(run: RunRecord) -> RunSigns:
    """The run must have its texts."""
    first, chains = run.attempts[0], by_candidate(run)
    digests = [_digest(chain[0].reply) for chain in chains]
    found = [sign for some in chains for a in some for sign in _of_attempt(a, a is some[0])]
    found += [Sign("repair_refused")] * _refused_repairs(run, len(chains))
    found += [Sign("selection_refused")] * (run.stop_reason == "selector_overflow")
    found += _of_conduct(run)
    if repeated := len(digests) - len(set(digests)):
        found.append(Sign("repeated_candidates", str(repeated)))
    return RunSigns(
        run.problem,
        run.sample,
        len(run.attempts),
        digests[0],
        len(_whole(first.reply)),
        _after_code(first.reply.text, first.code) if first.grade.base else 0.0,
        tuple(found),
    )


def _whole(reply: Reply) -> str:
    return reply.reasoning.text + reply.text if reply.reasoning else reply.text


def _digest(reply: Reply) -> int:
    # Where a provider keeps the reasoning, only its length shows that two samples differ.
    hidden = thought.tokens if (thought := reply.reasoning) and not thought.text else ""
    digest = hashlib.sha256(f"{hidden}:{_whole(reply)}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:7])


def _refused_repairs(run: RunRecord, candidates: int) -> int:
    """The `stop_reason` is only the chosen candidate's. In a sweep nothing else halts a repair."""
    if candidates == 1:
        return run.stop_reason == "context_overflow"
    steps = pairwise(step.node for step in run.path)
    return sum(node in ("Repair", "Generate") and then == "Decide" for node, then in steps)


def _of_conduct(run: RunRecord) -> Iterator[Sign]:
    yield from (Sign("steered", use) for use in run.steered)
    generating = [call for call in run.calls if call.node == "Generate"]
    # The calls of a model's own agent are in its first attempts too.
    has_agent = any(call.attempt == 1 for call in generating)
    if (
        any(call.node == "Repair" for call in run.calls)
        or any(step.node == "Repair" and step.usage != Usage() for step in run.path)
        or any(not (has_agent and is_inside_generate(call)) for call in generating)
        or any(each.model for each in run.attempts)
    ):
        yield Sign("several_calls")
    if any(call.node == "Select" for call in run.calls):
        yield Sign("selector_calls")


def _of_attempt(attempt: AttemptRecord, is_first: bool) -> Iterator[Sign]:
    reply = attempt.reply
    if reply.stopped_by:
        yield Sign("stopped")
    # A reply that passed has cost the score nothing.
    if attempt.grade.plus:
        return
    if reply.truncated:
        tokens = reply.completion_tokens
        telling = tokens and tokens + (reply.prompt_tokens or 0) >= _SMALLEST_CONTEXT
        name: Name = "truncated" if is_first else "repair_truncated"
        yield Sign(name, str(tokens) if telling else "")
    causes = list(_of_thinking(reply))
    if _is_undecoded(reply.text or (reply.reasoning.text if reply.reasoning else "")):
        causes.append(Sign("undecoded"))
    yield from causes
    if not reply.truncated and _lacks_code(attempt):
        if reply.stopped_by:
            yield Sign("stopped_before_code", reply.stopped_by)
        elif not causes:
            yield Sign("broken_off" if _ends_mid_way(reply.text) else "no_code")
    if missing := _NO_MODULE.search(attempt.grade.reason):
        own = re.search(rf"\b(?:import|from)\b[\w, .\t]{{0,200}}\b{missing[1]}\b", attempt.code)
        yield Sign("own_import" if own else "other_import", missing[1])


def _lacks_code(attempt: AttemptRecord) -> bool:
    """Not so a whole program with a slip of the model's own, which a stop string ended rightly."""
    grade = attempt.grade
    if grade.kind == "missing_entry_point":
        return "def " not in attempt.code or attempt.reply.stopped_by.strip() in ("def", "class")
    if grade.kind == "syntax_error":
        return bool(_ENDS_TOO_SOON.search(grade.reason)) and _is_last_line(attempt)
    if grade.kind == "compile_error":
        return bool(_BUILD_ENDS_TOO_SOON.search(grade.reason))
    return grade.kind == "no_code"


def _is_last_line(attempt: AttemptRecord) -> bool:
    """Whether the error is where the program ends, or in a string that runs to there."""
    reason, last = attempt.grade.reason, _last_line(attempt.code)
    return "unterminated triple" in reason or last[:40] in reason


def _ends_mid_way(text: str) -> bool:
    return text.rstrip()[-1:] in ("", ":") or text.count(_FENCE) % 2 == 1


def _of_thinking(reply: Reply) -> Iterator[Sign]:
    if (thought := reply.reasoning) is None:
        return
    only_thought = not thought.inline and not reply.text.strip()
    if reply.truncated and (only_thought or not thought.closed):
        yield Sign("cut_while_thinking")
    elif reply.stopped_by and (only_thought or not thought.closed):
        yield Sign("stopped_while_thinking")
    elif not thought.closed:
        yield Sign("thinking_left_open")
    elif only_thought and thought.text.strip():
        yield Sign("answer_in_reasoning")


def _is_undecoded(text: str) -> bool:
    """A tokenizer's marks stand in place of the white space, and not just in one string."""
    if text.isascii():
        return False
    spaces, breaks = text.count("Ġ") + text.count("▁"), text.count("Ċ")
    return spaces > max(text.count(" "), 1) or breaks > max(text.count("\n"), 1)


def _after_code(text: str, code: str) -> float:
    """From the last place that has the code's last line, so that in doubt it is less."""
    last = _last_line(code)
    if not last or (start := text.rfind(last)) < 0:
        return 0.0
    end = start + len(last)
    # Some rules need the closing fence. Those take the whole block, so it comes next.
    if fence := _NEXT_FENCE.match(text, end):
        end = fence.end()
    return (len(text) - end) / len(text)


def _last_line(code: str) -> str:
    return code.rstrip().rpartition("\n")[2].strip()
