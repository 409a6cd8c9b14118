"""What must be said wherever a cell's score stands without its report."""

from collections.abc import Iterator

from evalmill.analysis.leaderboard.cells import CellScores
from evalmill.analysis.stops import stop_sentence


def notes_on(scores: CellScores) -> Iterator[str]:
    cell = scores.cell
    yield from map(stop_sentence, cell.stops)
    if not cell.stops and scores.runs < scores.planned_runs:
        yield f"It has only {scores.runs:,} of its {scores.planned_runs:,} runs."
    if reason := scores.conduct.why_not_comparable:
        yield reason
    yield from scores.conduct.notes_on_calls
