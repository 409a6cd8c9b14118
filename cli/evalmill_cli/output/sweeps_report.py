"""What `report` prints, for one file or many. Of many, attempts are read only for the details."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalmill.analysis.as_json import Json, summary_json, sweeps_json
from evalmill.analysis.leaderboard import CellScores, Leaderboard, leaderboard_of, read_scores
from evalmill.analysis.summary import Summary, summarise_file
from evalmill.errors import InputError
from evalmill.report.document import Block, Heading, Paragraph
from evalmill.report.layout import cell_blocks, legend, report_document, sweep_notes
from evalmill.report.methods import method_blocks
from evalmill.report.overview import leaderboard_blocks
from evalmill.report.warnings import cell_warnings

_MORE = Paragraph("Add --details for every figure, or --html FILE for the page.", "quiet")


@dataclass(frozen=True)
class SweepsReport:
    """`files` has what to call each."""

    files: Mapping[Path, str]
    ks: Sequence[int]
    by: str | None
    details: bool

    @cached_property
    def leaderboard(self) -> Leaderboard:
        return leaderboard_of(self.cells, self.by)

    @cached_property
    def cells(self) -> list[CellScores]:
        return [each for path, name in self.files.items() for each in read_scores(path, name)]

    def as_json(self) -> Json:
        if len(self.files) == 1:
            return summary_json(self._only())
        return sweeps_json(self.leaderboard, self._summaries() if self.details else None)

    def document(self) -> list[Block]:
        if len(self.files) == 1:
            summary = self._only()
            brief = len(summary.cells) > 1 and not self.details
            return [*report_document(summary, brief=brief), *[_MORE] * brief]
        return [*leaderboard_blocks(self.leaderboard), *(self._each() if self.details else [_MORE])]

    def _only(self) -> Summary:
        return summarise_file(next(iter(self.files)), self.ks, by=self.by)

    def _summaries(self) -> Iterator[Summary]:
        for path, name in self.files.items():
            try:
                yield summarise_file(path, self.ks)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def _each(self) -> Iterator[Block]:
        for name, summary in zip(self.files.values(), self._summaries(), strict=True):
            yield Heading(name, 1)
            if len(summary.cells) == 1:
                yield from cell_warnings(summary.cells[0])
            yield from (*sweep_notes(summary), *method_blocks(summary.curves))
            yield from (*legend(summary), *cell_blocks(summary))
