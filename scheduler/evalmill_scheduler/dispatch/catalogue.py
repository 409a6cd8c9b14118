"""Every sweep that the scheduler knows, and which few of them are loaded.

Only so many running sweeps have a turn at once, and the others are queued. So open files, memory
and the loop's work are bounded, however many sweeps there are.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from evalmill.settings import ServerRef
from evalmill_scheduler.dispatch.cards import Card, read_card
from evalmill_scheduler.dispatch.file_faults import (
    FILE_ERRORS,
    FileLost,
    SharedFault,
    diagnose,
    open_file_limit,
)
from evalmill_scheduler.dispatch.leases import Leases
from evalmill_scheduler.dispatch.live_sweep import (
    LINGER_SECONDS,
    LOCK_SECONDS,
    LiveSweep,
    WrongState,
)
from evalmill_scheduler.protocol.endpoints import Endpoints
from evalmill_scheduler.protocol.messages import Released

log = logging.getLogger(__name__)

_MOST_TURNS = 128
# A sweep has up to four files open, and the API and Redis need their sockets too.
_FILES_FOR_A_TURN = 8
# More would keep heartbeats and the API waiting.
_MOST_LOADS_AT_ONCE = 32

_Needs = tuple[frozenset[ServerRef], frozenset[str]]


class Catalogue:
    """`cards` has every sweep, as they came. A loaded sweep knows better than its card.

    The caller holds the scheduler's lock.
    """

    def __init__(self, endpoints: Endpoints, leases: Leases) -> None:
        self.endpoints, self._leases = endpoints, leases
        self.cards: dict[str, Card] = {}
        self.loaded: dict[str, LiveSweep] = {}
        self.most_turns = max(2, min(_MOST_TURNS, open_file_limit() // _FILES_FOR_A_TURN))
        self._used: dict[str, float] = {}

    @property
    def _most_spare(self) -> int:
        """How many stay loaded with nothing to do."""
        return self.most_turns // 2

    def take_in(self, paths: Iterable[Path]) -> None:
        """Files that were left or restored, each named by its sweep's id."""
        found = []
        for path in paths:
            try:
                found.append(read_card(path.stem, path))
            except FILE_ERRORS as error:
                told = diagnose(error, path)
                detail = told.detail if told.cause == "open_files" else error
                log.error("left out a sweep file: %s", detail, extra={"sweep": path.stem})
        found.sort(key=lambda card: (card.summary.created, card.repeat))
        self.cards |= {card.summary.id: card for card in found}
        paused = [card for card in found if card.summary.state == "paused"]
        # Workers may hold results of the first, and the metrics show the second.
        for card in (*(c for c in found if c.has_dispatches), *paused[-self._most_spare :]):
            with suppress(WrongState):
                self.get(card.summary.id)
        self.arrange(self.most_turns)

    def add(self, sweep_id: str, path: Path) -> LiveSweep:
        self.cards[sweep_id] = read_card(sweep_id, path)
        return self._load(sweep_id)

    def get(self, sweep_id: str) -> LiveSweep:
        """Raises `WrongState` if it cannot be loaded. Its card then says why."""
        if (sweep := self.loaded.get(sweep_id)) is None:
            with self._noting_faults(sweep_id):
                self._read_again(sweep_id)
                return self._load(sweep_id)
        self._used[sweep_id] = self._leases.now
        sweep.check_file()
        return sweep

    def restore(self, sweep_id: str) -> LiveSweep:
        """A damaged sweep anew, from the file that is in its place now."""
        damaged = self.loaded[sweep_id]
        damaged.writer.rest()
        if damaged.writer.is_open:
            raise WrongState(
                f"The sweep {sweep_id} stays as it is: its earlier file is still being read, or "
                "the disk is full. Try again when that is over."
            )
        with self._noting_faults(sweep_id):
            self._read_again(sweep_id)
            sweep = self._load(sweep_id)
        # No worker holds these any more, and they would not go out again unless the file is told.
        sweep.record([(each, Released(each.id)) for each in sweep.dispatches])
        return sweep

    def remove(self, sweep_id: str) -> None:
        """With its file. If that cannot be deleted, nothing is changed."""
        path = self.cards[sweep_id].path
        if sweep := self.loaded.get(sweep_id):
            # A file that has just been moved away gets its log first.
            sweep.check_file()
        path.unlink(missing_ok=True)
        if sweep:
            sweep.abandon_dispatches()
            sweep.writer.close()
            del self.loaded[sweep_id], self._used[sweep_id]
        del self.cards[sweep_id]
        for ending in ("-wal", "-shm", "-journal"):
            Path(f"{path}{ending}").unlink(missing_ok=True)
        log.info("the sweep was deleted", extra={"sweep": sweep_id})

    def arrange(self, most_loads: int = _MOST_LOADS_AT_ONCE) -> None:
        """Give the turns to those that are due, and unload what is no longer needed."""
        due = dict.fromkeys(self._in_line()[: self.most_turns])
        for sweep in self.loaded.values():
            sweep.queued = sweep.running and sweep.id not in due
            if sweep.in_use:
                self._used[sweep.id] = self._leases.now
        # Those that have lost their turn keep their files until their runs are back.
        in_use = sum(sweep.in_use for sweep in self.loaded.values())
        room = max(0, min(most_loads, self.most_turns + self._most_spare - in_use))
        for sweep_id in [each for each in due if each not in self.loaded][:room]:
            with suppress(WrongState):
                self.get(sweep_id)
        self._unload_all_but(self._most_spare)

    def _in_line(self) -> list[str]:
        """Each set of servers has a line of its own, so one that is down holds no other up.

        Lines that lack an endpoint go last, since they would keep their turns for ever.
        """
        lines = defaultdict[_Needs, list[tuple[int, int, str]]](list)
        for place, (sweep_id, card) in enumerate(self.cards.items()):
            if (sweep := self.loaded.get(sweep_id) or card).running:
                lines[card.servers, card.environments].append((-sweep.priority, place, sweep_id))
        ranked = (
            (not self.endpoints.has_all(servers), rank, entry)
            for (servers, _), line in lines.items()
            for rank, entry in enumerate(sorted(line))
        )
        return [sweep_id for *_, (*_, sweep_id) in sorted(ranked)]

    def _load(self, sweep_id: str) -> LiveSweep:
        self._unload_all_but(self._most_spare - 1)
        queued = sum(each.has_turn for each in self.loaded.values()) >= self.most_turns
        card = self.cards[sweep_id]
        sweep = LiveSweep(sweep_id, card.path, self.endpoints, self._leases)
        sweep.queued, sweep.takes_any_sandbox = queued, card.takes_any_sandbox
        card.takes_any_sandbox = False
        self.loaded[sweep_id], self._used[sweep_id] = sweep, self._leases.now
        with suppress(SharedFault), sweep.isolated():
            sweep.settle()
        # An earlier scheduler may have had runs of more sweeps out than this one has files for.
        if not sweep.has_turn:
            sweep.writer.rest()
        return sweep

    def _unload_all_but(self, most: int) -> None:
        """Those in the metrics stay longest, and then those that were asked about last."""
        spare = [each for each in self.loaded.values() if not (each.in_use or each.damaged)]
        spare.sort(key=lambda each: (each.in_metrics, self._used[each.id]), reverse=True)
        long_ago = self._leases.now - LINGER_SECONDS
        for place, sweep in enumerate(spare):
            if place >= most or (self._used[sweep.id] < long_ago and not sweep.in_metrics):
                sweep.writer.rest()
                card = self.cards[sweep.id]
                card.summary, card.left = sweep.summary(), sweep.runs_left()
                card.spend, card.budget = sweep.totals.spend(), sweep.setup.budget
                card.takes_any_sandbox = sweep.takes_any_sandbox
                del self.loaded[sweep.id], self._used[sweep.id]

    def _read_again(self, sweep_id: str) -> None:
        old = self.cards[sweep_id]
        if not old.path.exists():
            raise FileLost(f"Its file {old.path} is gone.")
        if (card := read_card(sweep_id, old.path, LOCK_SECONDS)).identity != old.identity:
            raise FileLost(f"Its file {old.path} holds another sweep.")
        self.cards[sweep_id] = replace(card, takes_any_sandbox=old.takes_any_sandbox)

    @contextmanager
    def _noting_faults(self, sweep_id: str) -> Iterator[None]:
        try:
            yield
        except FILE_ERRORS as error:
            card = self.cards[sweep_id]
            if (obstacle := diagnose(error, card.path)) != card.obstacle:
                log.error("%s", obstacle.detail, extra={"sweep": sweep_id, "cause": obstacle.cause})
            card.obstacle = obstacle
            raise WrongState(f"The sweep {sweep_id} cannot be used. {obstacle.detail}") from None
