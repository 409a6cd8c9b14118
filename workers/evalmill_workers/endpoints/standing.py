"""Whether a replica's requests keep failing. One that fails fast is always the least busy."""

import math

from evalmill_workers.endpoints.clock import clock

_MOST_FAULTS = 3
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 1.0, 30.0


class Standing:
    """A replica is `out` after a few faults in a row, and then gets a trial request now and then.

    `why` is its latest fault, and `failed_at` when that came. It `refuses` from a lasting fault
    until it takes a request that was sent after that.
    """

    def __init__(self) -> None:
        self.why, self.failed_at = "", -math.inf
        self.on_trial = self.refuses = False
        self._refused_at = -math.inf
        self._faults, self.has_answered = 0, False
        self._until, self._rest = -math.inf, _FIRST_REST_SECONDS

    @property
    def out(self) -> bool:
        return self._faults >= _MOST_FAULTS

    @property
    def resting(self) -> bool:
        return self.out and clock() < self._until

    @property
    def failed_a_trial(self) -> bool:
        return self.out and self._rest > 2 * _FIRST_REST_SECONDS

    @property
    def has_stumbled(self) -> bool:
        """It is out, but it worked before, and its first trial has not failed."""
        return self.has_answered and not self.failed_a_trial

    @property
    def takes_requests(self) -> bool:
        return not (self.resting or (self.out and self.on_trial))

    def failed(self, why: str, *, lasting: bool) -> None:
        """A `lasting` fault is one that the next request would meet too."""
        self._faults = _MOST_FAULTS if lasting else self._faults + 1
        self.why, self.failed_at = why, clock()
        if lasting:
            self.refuses, self._refused_at = True, clock()
        if self.out and not self.resting:
            self._until = clock() + self._rest
            self._rest = min(2 * self._rest, _LONGEST_REST_SECONDS)

    def began_trial(self) -> None:
        """A long reply must not keep it out until its end. One more fault will, and for longer."""
        self._faults = min(self._faults, _MOST_FAULTS - 1)
        self.on_trial, self.refuses, self.has_answered = False, False, True

    def answered(self, sent: float) -> None:
        self.has_answered = True
        if sent >= self._refused_at or not self.refuses:
            self._faults, self._until, self._rest = 0, -math.inf, _FIRST_REST_SECONDS
            self.refuses = False
