"""How a cell came by its answers, from what its runs did: its title, its mark and its notes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from evalmill.analysis.strategy import MARK, STEERED_MARK, only_asks_again
from evalmill.settings import HarnessSettings, mentions, names_hidden_tests
from evalmill.sweepfile.records import Cell
from evalmill.sweepfile.signs import RunSigns, Sign
from evalmill.wording import some_of

SEVERAL_CALLS = "can be several calls, or another model's"
_IN_THE_LOOP = ("Validate", "Repair")


@dataclass(frozen=True)
class Conduct:
    """`max_attempts` is each candidate's, and `uses` has all that its runs have as `steered`.

    With `several_calls`, some repair took more than one call, or was another model's.
    """

    cell: Cell
    max_attempts: int = 1
    candidates: int = 1
    uses: frozenset[str] = frozenset()
    several_calls: bool = False
    selector_calls: bool = False

    @classmethod
    def of(cls, cell: Cell, runs: Collection[RunSigns] = ()) -> "Conduct":
        harness, found = cell.harness or HarnessSettings(), {run.found for run in runs}
        signs = {sign for some in found for sign in some}
        uses = {sign.detail for sign in signs if sign.name == "steered"}
        several = Sign("several_calls") in signs
        # A copy of a file of 0.1 has its runs' signs, and still no method.
        if not found or Sign("unrecorded") in signs or not (cell.method or uses):
            uses.update(_uses_by_name(harness))
            repaired = any(run.replies > harness.candidates for run in runs)
            several |= repaired and mentions(harness.repair, _WITH_OTHER_CALLS)
        sizes = (harness.max_attempts, harness.candidates)
        return cls(cell, *sizes, frozenset(uses), several, Sign("selector_calls") in signs)

    @property
    def baseline(self) -> "Conduct":
        """That of its first attempts alone."""
        uses = frozenset(use for use in self.uses if use.startswith("Generate:"))
        return Conduct(self.cell, uses=uses)

    @property
    def repairs(self) -> bool:
        return self.max_attempts > 1

    @property
    def selects(self) -> bool:
        return self.candidates > 1

    @property
    def is_plain(self) -> bool:
        """Then a run is one attempt, and nothing said of it speaks of a harness."""
        return not (self.repairs or self.selects)

    @property
    def selects_by_verdict(self) -> bool:
        return self.selects and (self.cell.harness is None or self.cell.harness.select is None)

    @property
    def only_asks_again(self) -> bool:
        return self.repairs and not self.selects and only_asks_again(self.cell)

    def used(self, tests: str, *nodes: str) -> bool:
        """Whether the "base" or "hidden" tests, or the base "inputs", steered it in any node."""
        pairs = (use.split(":") for use in self.uses)
        return any(its == tests and (not nodes or node in nodes) for node, its in pairs)

    @property
    def saw_hidden_tests(self) -> bool:
        return self.used("hidden")

    @property
    def mark(self) -> str:
        """The sign beside a score that is not of one unaided attempt, or nothing."""
        if self.saw_hidden_tests:
            return STEERED_MARK
        return MARK if self.uses or not self.is_plain else ""

    def marked(self, text: str) -> str:
        return f"{text} {self.mark}".rstrip()

    @property
    def noun(self) -> str:
        retrying = "resampling" if only_asks_again(self.cell) else "repair"
        if self.selects:
            return f"{retrying} with selection" if self.repairs else "selection"
        return f"this {retrying}" if self.only_asks_again else retrying

    def title(self, *, short: bool = False, marked: bool = False) -> str:
        """A score that the hidden tests steered never appears without its mark."""
        title = "resampled" if self.only_asks_again else "with repair"
        if self.selects:
            both = "repair+select" if short else "with repair and selection"
            title = both if self.repairs else "selected"
        return self.marked(title) if marked or self.saw_hidden_tests else title

    @property
    def why_not_comparable(self) -> str | None:
        """Why its score does not belong on a leaderboard, where one unaided attempt is the rule."""
        if self.saw_hidden_tests:
            retried = self.repairs and self.used("hidden", *_IN_THE_LOOP)
            return (
                "Not comparable with leaderboards or other harnesses: the hidden tests that score "
                f"it also steered its {'retries' if retried else 'selection'}."
            )
        how = ", and ".join(self._ways())
        return f"Not comparable with leaderboards: reached {how}." if how else None

    @property
    def footnote(self) -> str | None:
        return (reason := self.why_not_comparable) and f"{self.mark} {reason}"

    @property
    def notes_on_calls(self) -> list[str]:
        notes = [f"An attempt of this harness {SEVERAL_CALLS}."] * self.several_calls
        return notes + ["Its selector calls a model too."] * self.selector_calls

    def _ways(self) -> Iterator[str]:
        if tests := self._tests("Generate"):
            yield f"by an agent that used {tests} even for its first answer"
        if self.repairs and (tests := self._tests(*_IN_THE_LOOP)):
            how = "by retrying on" if only_asks_again(self.cell) else "with feedback from"
            yield f"{how} {tests}"
        elif self.repairs:
            yield "with more than one attempt"
        if self.selects:
            tests = self._tests("Validate" if self.selects_by_verdict else "Select")
            yield "by selecting among candidates" + f" with {tests}" * bool(tests)

    def _tests(self, *nodes: str) -> str:
        tests = "the base tests" if "plus" in self.cell.tiers else "the tests that score it"
        if self.used("base", *nodes):
            return tests
        return f"only the inputs of {tests}" if self.used("inputs", *nodes) else ""


def footnotes(named: Iterable[tuple[str, Conduct]]) -> list[str]:
    """Where one mark has several reasons, each says whose it is."""
    owners: dict[tuple[str, str], dict[str, None]] = {}
    for name, conduct in named:
        if reason := conduct.why_not_comparable:
            owners.setdefault((conduct.mark, reason), {})[name] = None
    marks = Counter(mark for mark, _ in owners)
    return [
        f"{mark} {reason[:-1]}" + f" ({some_of(list(names), 3)})" * (marks[mark] > 1) + "."
        for (mark, reason), names in owners.items()
    ]


_WITH_OTHER_CALLS = {"best-of", "escalate"}


def _uses_by_name(harness: HarnessSettings) -> Iterator[str]:
    """For runs that 0.1 stored, and before any run has finished."""
    if harness.max_attempts == 1 and harness.candidates == 1:
        return
    if names_hidden_tests(harness):
        yield "Validate:hidden"
    if mentions(list(harness.validators), {"base-tests"}):
        yield "Validate:base"
    if mentions(harness.select, {"base-tests"}):
        yield "Select:base"
