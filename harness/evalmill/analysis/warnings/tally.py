"""A cell's signs as running sums. A report adds all its runs, and the scheduler each as it ends."""

from collections import Counter
from collections.abc import Iterable

from evalmill.analysis.warnings.asked import slack, temperature_of, token_limit_of
from evalmill.analysis.warnings.packages import Packages
from evalmill.analysis.warnings.repeats import Repeats
from evalmill.sweepfile.records import Cell
from evalmill.sweepfile.signs import Name, RunSigns, Sign

# Fewer replies than this move a score by less than its error.
SHARE = 0.02
# Early in a sweep one reply is a large share.
_FEWEST = 3


class Tally:
    """`_ends` has the lengths of the cut replies that ended short of the token limit."""

    def __init__(self, cell: Cell, runs: Iterable[RunSigns] = ()) -> None:
        self.cell, self.replies = cell, 0
        self.seen: Counter[Name] = Counter()
        self._ends: dict[Name, Counter[int]] = {
            "truncated": Counter(),
            "repair_truncated": Counter(),
        }
        self.stops: Counter[str] = Counter()
        self.packages = Packages(len(cell.problems))
        candidates = cell.harness.candidates if cell.harness else 1
        self.repeats = Repeats(temperature_of(cell), cell.samples, candidates)
        own = token_limit_of(cell) or 0
        # A repair may be a helper's, which has a limit of its own.
        least = min([own, *(each.max_tokens for each in cell.helpers.values())])
        self._limits = {"truncated": own, "repair_truncated": least}
        for run in runs:
            self.add(run)

    def add(self, run: RunSigns) -> None:
        self.replies += run.replies
        self.repeats.add(run)
        for sign in run.found:
            self._count(run.problem, sign)

    def _count(self, problem: str, sign: Sign) -> None:
        self.seen[sign.name] += 1
        match sign.name:
            case "truncated" | "repair_truncated" if sign.detail:
                limit = self._limits[sign.name]
                if int(sign.detail) < limit - slack(limit):
                    self._ends[sign.name][int(sign.detail)] += 1
            case "stopped_before_code" if sign.detail in self.user_stops:
                self.stops[sign.detail] += 1
            case "own_import" | "other_import":
                self.packages.add(problem, sign)

    @property
    def user_stops(self) -> tuple[str, ...]:
        return (self.cell.model.stop or ()) if self.cell.model else ()

    @property
    def repairs_never_made(self) -> int:
        return self.seen["repair_refused"]

    @property
    def repairs_cut_short(self) -> int:
        """One as long as a cut first reply met a cap: its longer prompt would leave less room."""
        firsts, repairs = self._ends["truncated"], self._ends["repair_truncated"]
        return sum(count for tokens, count in repairs.items() if tokens not in firsts)

    @property
    def cut_early(self) -> int:
        """The other replies that ended short of the limit."""
        return sum(ends.total() for ends in self._ends.values()) - self.repairs_cut_short

    def is_enough(self, count: int, share: float = SHARE) -> bool:
        """Whether so many replies can move the score."""
        planned = len(self.cell.problems) * (self.cell.samples or 0)
        return count >= max(1, self.replies * share, min(_FEWEST, planned * share))
