"""What became of an endpoint's requests, to tell a crowded server from one slow request."""

from typing import NamedTuple


class Outcomes(NamedTuple):
    """Running sums. `seconds` is the time that the answers took."""

    answers: int = 0
    seconds: float = 0.0
    timeouts: int = 0

    def with_answer(self, seconds: float) -> "Outcomes":
        return Outcomes(self.answers + 1, self.seconds + seconds, self.timeouts)

    def with_timeout(self) -> "Outcomes":
        return self._replace(timeouts=self.timeouts + 1)

    def since(self, before: "Outcomes") -> "Outcomes":
        return Outcomes(
            self.answers - before.answers,
            self.seconds - before.seconds,
            self.timeouts - before.timeouts,
        )

    def show_crowding(self, limit_seconds: float) -> bool:
        """In a crowd all requests are slow: many time out, and the rest come close to it."""
        return 7 * self.timeouts > self.answers and 2 * self.seconds >= self.answers * limit_seconds
