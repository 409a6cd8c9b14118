"""A samples file or folder, as a sweep with one cell for each benchmark."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from evalmill.benchmarks.catalogue import Catalogue
from evalmill.benchmarks.matching import Matcher
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.samples import needs_fences, read_samples
from evalmill.errors import InputError
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Spool
from evalmill.languages.thinking import set_apart
from evalmill.reply import UNKNOWN_USAGE
from evalmill.settings import GradingSettings
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.records import (
    AttemptRecord,
    Cell,
    FailedRun,
    RunRecord,
    SweepInfo,
    tier_notes,
    tiers_of,
)
from evalmill_cli.grade.catalogues import open_aloud
from evalmill_cli.grade.request import GradeRequest
from evalmill_cli.grade.thinking import noted
from evalmill_cli.terminal import warn


class SamplesSource:
    """Samples to grade. All are read at once, so that a bad line stops the command before work."""

    def __init__(self, request: GradeRequest, spool: Spool) -> None:
        self._spool, self._options = spool, request.options
        self._digests_wanted = request.as_json or request.out is not None
        name = Path(request.samples.absolute().name.removesuffix(".gz"))
        info = SweepInfo(
            name=storable(name.name if request.samples.is_dir() else name.stem),
            origin="graded",
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            grading=request.grading(GradingSettings()),
        )
        self.info = noted(info, request.thinking)
        self.failures: Mapping[int, Sequence[FailedRun]] = {}
        self.items: list[BatchItem] = []
        self._covered: dict[str, Problem] = {}
        matcher = Matcher(request.benchmarks, partial(open_aloud, options=request.options))
        self._read(request, matcher)
        self.benchmark_files = [each.path for each in matcher.catalogues if each.path]
        self._catalogues = [
            each for each in matcher.catalogues if self._covered.keys() & each.problems.keys()
        ]

    def _read(self, request: GradeRequest, matcher: Matcher) -> None:
        skipped: Counter[str] = Counter()
        for sample in read_samples(request.samples):
            if match := matcher.match(sample.task_id):
                catalogue, task_id = match
                if task_id not in self._covered:
                    self._covered[task_id] = catalogue.problems[task_id]()
                problem = self._covered[task_id]
                reply = set_apart(sample.as_reply(), bool(request.thinking))
                grader = (catalogue.environment, self.info.grading)
                whole = sample.extracted and needs_fences(problem)
                given = (problem, reply, self._spool, grader)
                self.items.append(BatchItem.of(*given, continues=sample.continues, whole=whole))
            elif request.skip_unknown:
                skipped[sample.task_id] += 1
            else:
                raise matcher.unknown(sample)
        examples = ", ".join(list(skipped)[:3]) + (", ..." if len(skipped) > 3 else "")
        if not self.items:
            raise InputError(f"No sample is of a known problem ({examples}). Check --benchmark.")
        if skipped:
            warn(f"Samples of unknown problems left out: {skipped.total():,} ({examples}).")

    def cells(self) -> list[Cell]:
        return [self._cell(number, each) for number, each in enumerate(self._catalogues)]

    def _cell(self, number: int, catalogue: Catalogue) -> Cell:
        several = len(self._catalogues) > 1
        covered = tuple(each for each in catalogue.problems if each in self._covered)
        problems = [self._covered[each] for each in covered]
        return Cell(
            id=number,
            label=f"{self.info.name} {catalogue.name}" if several else self.info.name,
            benchmark=catalogue.name,
            # It takes parsing every problem, and the printed report does not show it.
            benchmark_digest=catalogue.whole().digest if self._digests_wanted else "",
            benchmark_size=len(catalogue.problems),
            environment=catalogue.environment,
            problems=covered,
            benchmark_options=dict(self._options),
            tiers=tiers_of(problems),
            benchmark_notes=catalogue.notes + tier_notes(problems),
            benchmark_origin=catalogue.origin,
        )

    def problems(self, cell: Cell) -> list[Problem]:
        return [self._covered[task_id] for task_id in cell.problems]

    def runs(self, cell: Cell, *, texts: bool) -> Iterator[RunRecord]:
        counts = dict.fromkeys(cell.problems, 0)
        for item in self.items:
            task_id = item.problem.task_id
            if task_id in counts:
                yield RunRecord(task_id, counts[task_id], (self._attempt(item, texts),))
                counts[task_id] += 1

    def _attempt(self, item: BatchItem, texts: bool) -> AttemptRecord:
        return AttemptRecord(
            number=1,
            # What a solution's model was asked is unknown. Regrading tells the two apart by this.
            prompt=item.problem.prompt if item.continues else "",
            reply=item.stored_reply(self._spool, texts=texts),
            code=self._spool.get(item.code) if texts else "",
            verdict=None,
            grade=item.result,
            usage=UNKNOWN_USAGE,
            seconds=0.0,
        )

    def verdict_lines(self) -> Iterator[dict[str, object]]:
        return ({"task_id": item.problem.task_id, **asdict(item.result)} for item in self.items)
