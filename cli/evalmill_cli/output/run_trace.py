"""One run's trace in the terminal."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from rich.padding import Padding
from rich.text import Text

from evalmill.analysis import trace
from evalmill.analysis.outline import Phase, PlacedAttempt, TitledCall, outline_of
from evalmill.analysis.results import answer, outcome
from evalmill.loop.result import Step
from evalmill.reply import Reply
from evalmill.report.document import Row, Table
from evalmill.sweepfile.records import AttemptRecord, Cell, RunRecord
from evalmill.wording import counted
from evalmill_cli.output.documents import one_line, print_document
from evalmill_cli.terminal import stdout

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_FEW_CANDIDATES, _LISTED_CANDIDATES = 3, 10
_LINES_OF_A_CALL, _CHARACTERS_OF_A_CALL = 12, 1200


@dataclass(frozen=True)
class Unfolded:
    """`full` is every candidate, and the whole text of each call."""

    thinking: bool = False
    full: bool = False


class RunPrinter:
    def __init__(self, run: RunRecord, cell: Cell, unfolded: Unfolded) -> None:
        self._run, self._cell, self._unfolded = run, cell, unfolded
        self._outline, self._ranked = outline_of(run), trace.ranking(run)
        self._replies = [each.reply.text for each in run.attempts]
        self._standings = trace.standings(run)
        self._first_printed: AttemptRecord | None = None

    def print(self, fate: str) -> None:
        run, outline = self._run, self._outline
        title = f"\nSample {run.sample}: {fate}."
        if trace.is_alone(run, self._cell):
            _print_heading(title, trace.attempt_facts(run, run.attempts[0]), "bold cyan")
            _print_indented(Text(trace.run_facts(run), "dim"), 2)
            ((only,),) = outline.candidates
            self._print_calls(outline.opening.calls)
            self._print_attempt(only)
            return
        stdout.print(Text(f"{title} {one_line(trace.ending(run))}".rstrip(), "bold cyan"))
        _print_indented(Text(trace.run_facts(run), "dim"), 2)
        if len(outline.candidates) == 1:
            self._print_phase("Before the attempts", outline.opening)
            self._print_chain(outline.candidates[0])
        else:
            self._print_candidates()
        self._print_phase("Selection", outline.closing)

    def _print_candidates(self) -> None:
        """Of many: the first, which is the baseline, the chosen one and the best right loser."""
        run, chains = self._run, self._outline.candidates
        telling = [run.attempts[0], answer(run, "harness"), *trace.right_losers(run)[:1]]
        traced = {each.candidate for each in telling}
        if self._unfolded.full or len(chains) <= _FEW_CANDIDATES:
            traced = set(range(1, len(chains) + 1))
        print_document([self._ranking(traced)])
        if len(traced) < len(chains):
            hint = f"{len(traced)} of the {len(chains):,} candidates follow. --full shows all."
            stdout.print(Text(hint, "dim"))
        self._print_phase("Before the candidates", self._outline.opening)
        for number in sorted(traced):
            end = "chosen" if number == answer(run, "harness").candidate else "lost"
            title = f"\nCandidate {number}: {end}, with standing {self._standings[number]}."
            stdout.print(Text(title, "bold magenta"))
            self._print_chain(chains[number - 1])

    def _ranking(self, traced: set[int]) -> Table:
        rows, lost = [], {each.candidate for each in trace.right_losers(self._run)}
        for place, best in enumerate(self._ranked):
            if (number := best.candidate) in traced or place < _LISTED_CANDIDATES:
                chain = self._outline.candidates[number - 1]
                note = "chosen" if best.number == self._run.chosen else ""
                if number in lost:
                    note = "right, and lost"
                attempts = " → ".join(outcome(each.attempt) for each in chain)
                rows.append(Row([str(number), self._standings[number], attempts, note]))
        return Table(["candidate", "standing", "attempts", ""], rows)

    def _print_phase(self, title: str, phase: Phase) -> None:
        if phase.steps or phase.calls:
            _print_heading(f"\n{title}", _visits(phase.steps), "bold")
            self._print_calls(phase.calls)

    def _print_chain(self, chain: Sequence[PlacedAttempt]) -> None:
        if len(self._outline.candidates) == 1 and self._outline.opening.calls:
            stdout.print()
        for each in chain:
            if each.steps:
                _print_indented(Text(f"{each.attempt.number}: {_visits(each.steps)}", "dim"), 2)
        for each in chain:
            facts = trace.attempt_facts(self._run, each.attempt)
            _print_heading(f"\nAttempt {each.attempt.number}", facts, "bold")
            self._print_attempt(each)

    def _print_attempt(self, placed: PlacedAttempt) -> None:
        attempt, previous, first = placed.attempt, placed.previous, self._first_printed
        self._print_calls(placed.before)
        if previous is None and first is not None and attempt.prompt == first.prompt:
            _print_note("prompt", f"as for attempt {first.number}", 2)
        else:
            self._print_prompt(attempt.prompt, 2)
        self._first_printed = first or attempt
        self._print_reply(attempt.reply, 2)
        if previous:
            _print_part(f"diff to attempt {previous.number}", _diff(previous, attempt), 2)
        for check in trace.checks(attempt, self._cell.tiers):
            style = "green" if check.passed else "red"
            _print_indented(Text(one_line(f"{check.title}: {check.result}"), style), 2)
            _print_indented(Text(trace.visible(check.reason)), 4)
        self._print_calls(placed.after)

    def _print_calls(self, calls: Sequence[TitledCall]) -> None:
        for each in calls:
            _print_note(f"call: {each.title}", trace.call_facts(each.call), 2, "yellow")
            self._print_prompt(each.call.prompt, 4, fold=not self._unfolded.full)
            self._print_reply(each.call.reply, 4, fold=not self._unfolded.full)

    def _print_prompt(self, prompt: str, indent: int, *, fold: bool = False) -> None:
        turns = trace.turns(prompt, self._replies)
        for role, text in turns:
            _print_part(f"prompt, {role}", _body(text or "(empty)", fold), indent)
        if not turns:
            _print_part("prompt", _body(prompt, fold), indent)

    def _print_reply(self, reply: Reply, indent: int, *, fold: bool = False) -> None:
        thought, unfolded = trace.thinking_of(reply, self._cell), self._unfolded.thinking
        if facts := trace.thinking_facts(reply, thought):
            hint = " · --thinking shows it" if thought.strip() and not unfolded else ""
            _print_note("thinking", facts + hint, indent)
            if unfolded:
                _print_indented(Text(trace.visible(thought), "dim"), indent + 2)
        _print_part("reply", _body(reply.text or "(empty)", fold), indent)


def _visits(steps: Sequence[Step]) -> str:
    return one_line(" → ".join(f"{step.node} ({trace.step_facts(step)})" for step in steps))


def _body(text: str, fold: bool) -> Text:
    """Folded, it keeps its end too, where a question or a judgement is."""
    text = trace.visible(text).rstrip()
    lines, size = _LINES_OF_A_CALL // 2, _CHARACTERS_OF_A_CALL // 2
    head = "\n".join(text[:size].split("\n")[:lines])
    tail = "\n".join(text[-size:].split("\n")[-lines:])
    left_out = len(text) - len(head) - len(tail)
    if not fold or left_out < size // 2:
        return Text(text)
    gap = f"\n[{counted(left_out, 'character')} folded · --full shows them]\n"
    return Text.assemble(head, (gap, "dim"), tail)


def _print_heading(title: str, facts: str, style: str) -> None:
    stdout.print(Text.assemble((title, style), (f"  {one_line(facts)}".rstrip(), "dim")))


def _print_note(title: str, note: str, indent: int, style: str = "cyan") -> None:
    _print_indented(Text.assemble((one_line(title), style), (f"  {one_line(note)}", "dim")), indent)


def _print_part(title: str, body: Text, indent: int) -> None:
    if body:
        _print_indented(Text(title, "cyan"), indent)
        _print_indented(body, indent + 2)


def _print_indented(text: Text, indent: int) -> None:
    """The indent keeps a reply from passing for one of our own lines."""
    if text:
        text.rstrip()
        stdout.print(Padding(text, (0, 0, 0, indent), expand=False), overflow="fold")


def _diff(before: AttemptRecord, after: AttemptRecord) -> Text:
    old, new = (trace.visible(each.code).rstrip("\n").split("\n") for each in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    shown = [Text(line, _DIFF_STYLES.get(line[0], "")) for line in lines]
    return Text("\n").join(shown) or Text("The code is the same.", "dim")
