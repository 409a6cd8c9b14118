"""A run's trace, as the page shows it."""

from dataclasses import replace

from evalmill.analysis import trace
from evalmill.analysis.as_json import Json
from evalmill.analysis.outline import PlacedAttempt, TitledCall, outline_of
from evalmill.analysis.results import outcome
from evalmill.reply import Reply
from evalmill.sweepfile.records import Cell, RunRecord
from evalmill.wording import plain

# Thinking can be a hundred times its answer. The replies share this many characters of it.
THINKING_IN_A_PAGE = 40_000_000
_THINKING_IN_A_RUN = 2_000_000
_LEAST_THINKING, _MOST_THINKING = 600, 200_000


def replies_in(run: RunRecord) -> int:
    return len(run.attempts) + len(run.calls)


def thinking_room(replies: int) -> int:
    """The characters of thinking that each of a page's replies may keep."""
    return min(max(THINKING_IN_A_PAGE // max(replies, 1), _LEAST_THINKING), _MOST_THINKING)


def run_trace(run: RunRecord, cell: Cell, room: int = _MOST_THINKING) -> Json:
    """`candidates` has the best first: its number, standing, whether it is right, and outcome."""
    alone = trace.is_alone(run, cell)
    if alone:
        # No check and no node decided anything here, so the grade says it all.
        attempts = (replace(run.attempts[0], verdict=None),)
        run = replace(run, attempts=attempts, path=(), degraded=False)
    room = min(room, max(_THINKING_IN_A_RUN // replies_in(run), _LEAST_THINKING))
    outline, parts, standings = outline_of(run), _Parts(run, cell, room), trace.standings(run)
    return {
        "ending": plain(trace.ending(run)),
        "chosen": run.chosen,
        "path": [[plain(step.node), step.attempt, trace.step_facts(step)] for step in run.path],
        "attempts": [parts.attempt(each) for chain in outline.candidates for each in chain],
    } | _present(
        alone=alone,
        facts=trace.run_facts(run),
        opening=parts.calls(outline.opening.calls),
        closing=parts.calls(outline.closing.calls),
        candidates=[
            [each.candidate, standings[each.candidate], each.grade.plus, plain(outcome(each))]
            for each in trace.ranking(run)
            if len(outline.candidates) > 1
        ],
    )


class _Parts:
    def __init__(self, run: RunRecord, cell: Cell, room: int) -> None:
        self._run, self._cell, self._room = run, cell, room
        self._replies = [each.reply.text for each in run.attempts]

    def attempt(self, placed: PlacedAttempt) -> Json:
        attempt = placed.attempt
        return {
            "facts": plain(trace.attempt_facts(self._run, attempt)),
            **self._exchange(attempt.prompt, attempt.reply),
            "code": trace.visible(attempt.code),
            "checks": [
                [check.title, check.passed, plain(check.result), trace.visible(check.reason)]
                for check in trace.checks(attempt, self._cell.tiers)
            ],
            "candidate": attempt.candidate,
        } | _present(
            ranked=attempt.standing is not None,
            before=self.calls(placed.before),
            after=self.calls(placed.after),
        )

    def calls(self, calls: list[TitledCall]) -> list[Json]:
        return [
            {
                "title": plain(each.title),
                "facts": plain(trace.call_facts(each.call)),
                **self._exchange(each.call.prompt, each.call.reply),
            }
            for each in calls
        ]

    def _exchange(self, prompt: str, reply: Reply) -> Json:
        turns = [[role, trace.visible(text)] for role, text in trace.turns(prompt, self._replies)]
        return {
            **({"turns": turns} if turns else {"prompt": trace.visible(prompt)}),
            **_thinking(reply, self._cell, self._room),
            "reply": trace.visible(reply.text),
        }


def _present(**fields: object) -> Json:
    """Most runs have none of these, and a page has many runs."""
    return {name: value for name, value in fields.items() if value}


def _thinking(reply: Reply, cell: Cell, room: int) -> Json:
    text = trace.thinking_of(reply, cell)
    if not (facts := trace.thinking_facts(reply, text)):
        return {}
    if len(text) > room:
        half = room // 2
        gap = f"{len(text) - 2 * half:,} characters are left out"
        text = f"{text[:half]}\n\n[{gap}. `evalmill show --thinking` has all.]\n\n{text[-half:]}"
    return {"thinking": [facts, trace.visible(text)]}
