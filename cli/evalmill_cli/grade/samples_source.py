"""A samples file or folder, as a sweep with one cell for each benchmark."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

from evalmill.benchmarks.catalogue import Catalogue
from evalmill.benchmarks.matching import Matcher
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.samples import needs_fences
from evalmill.errors import InputError
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Spool
from evalmill.languages.thinking import set_apart
from evalmill.reply import UNKNOWN_USAGE, Usage
from evalmill.settings import GradingSettings
from evalmill.sweepfile.encoding import storable
from evalmill.sweepfile.records import (
    AttemptRecord,
    Cell,
    FailedRun,
    RunRecord,
    SweepInfo,
    tags_of,
    tier_notes,
    tiers_of,
)
from evalmill_cli.formats.answers import Answer, Answers, Failure, no_replies
from evalmill_cli.formats.naming import row_from_name
from evalmill_cli.formats.reading import answers_to_grade
from evalmill_cli.grade.catalogues import open_aloud
from evalmill_cli.grade.fitting import benchmarks_for
from evalmill_cli.grade.pools import Pool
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
        self.items: list[BatchItem] = []
        self._covered: dict[str, Problem] = {}
        self._failed: list[tuple[str, Failure]] = []
        # By the item's id. Most files count no tokens, and pay nothing for this.
        self._usage: dict[int, Usage] = {}
        open_benchmark = cache(partial(open_aloud, options=request.options))
        answers = answers_to_grade(request.samples, request.benchmarks, open_benchmark)
        self._label, self._step = request.label or answers.model or info.name, request.step
        self._row = request.label or answers.model or row_from_name(info.name, request.samples)
        matcher = Matcher(benchmarks_for(request, answers.task), open_benchmark)
        self._read(request, answers, matcher)
        self.benchmark_files = [each.path for each in matcher.catalogues if each.path]
        self._catalogues = [
            each for each in matcher.catalogues if self._covered.keys() & each.problems.keys()
        ]
        self.failures = {n: self._failures(each) for n, each in enumerate(self._catalogues)}

    def _read(self, request: GradeRequest, answers: Answers, matcher: Matcher) -> None:
        skipped: Counter[str] = Counter()
        dropped = "" if request.benchmarks else answers.task.dropped
        counted: set[str] = set()
        for answer in answers.each:
            if answer.counted and answer.task_id in ("0", "1"):
                counted.add(answer.task_id)
            ids = (answer.task_id, *answer.other_ids)
            if match := next(filter(None, map(matcher.match, ids)), None):
                self._add(answer, *match, thinking=bool(request.thinking))
            elif request.skip_unknown or dropped:
                skipped[answer.task_id] += 1
            else:
                unknown = matcher.unknown(answer.task_id, answer.place)
                raise InputError(f"{unknown} {answers.task.ids}".strip())
        if counted == {"1"} and (first := matcher.match("0")):
            raise InputError(
                f"{request.samples} numbers its samples from 1, as Inspect does where they have no "
                f"id, and {first[0].name} starts at {first[1]}. Give each sample its problem's "
                'whole id, as "id" or as "task_id" in its metadata.'
            )
        if self._failed and not self.items:
            raise no_replies(request.samples, [failure for _, failure in self._failed])
        examples = ", ".join(list(skipped)[:3]) + (", ..." if len(skipped) > 3 else "")
        if not self.items:
            raise InputError(f"No sample is of a known problem ({examples}). Check --benchmark.")
        if skipped:
            left = f"Samples of unknown problems left out: {skipped.total():,} ({examples})."
            warn(f"{left} {dropped}".strip())

    def _add(self, answer: Answer, catalogue: Catalogue, task_id: str, *, thinking: bool) -> None:
        if task_id not in self._covered:
            self._covered[task_id] = catalogue.problems[task_id]()
        if isinstance(answer.reply, Failure):
            self._failed.append((task_id, answer.reply))
            return
        problem, grader = self._covered[task_id], (catalogue.environment, self.info.grading)
        whole = answer.extracted and needs_fences(problem)
        given = (problem, set_apart(answer.reply, thinking), self._spool, grader)
        self.items.append(BatchItem.of(*given, continues=answer.continues, whole=whole))
        if answer.reply.usage != UNKNOWN_USAGE:
            self._usage[id(self.items[-1])] = answer.reply.usage

    def _failures(self, catalogue: Catalogue) -> list[FailedRun]:
        """They are numbered after their problem's replies."""
        counts = Counter(item.problem.task_id for item in self.items if self._failed)
        failures = []
        for task_id, each in self._failed:
            if task_id in catalogue.problems:
                detail = storable(each.detail)
                failures.append(FailedRun(task_id, counts[task_id], each.cause, detail))
                counts[task_id] += 1
        return failures

    def cells(self) -> list[Cell]:
        return [self._cell(number, each) for number, each in enumerate(self._catalogues)]

    def _cell(self, number: int, catalogue: Catalogue) -> Cell:
        several = len(self._catalogues) > 1
        covered = tuple(each for each in catalogue.problems if each in self._covered)
        problems = [self._covered[each] for each in covered]
        return Cell(
            id=number,
            label=f"{self._label} {catalogue.name}" if several else self._label,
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
            row=self._row,
            column=catalogue.name,
            step=self._step,
            tags=tags_of([problem.tags for problem in problems]),
        )

    def problems(self, cell: Cell) -> list[Problem]:
        return [self._covered[task_id] for task_id in cell.problems]

    def pools(self) -> list[Pool]:
        samples = defaultdict[str, list[BatchItem]](list)
        for item in self.items:
            samples[item.problem.task_id].append(item)
        return [
            Pool(number, catalogue.name, samples[task_id])
            for number, catalogue in enumerate(self._catalogues)
            for task_id in catalogue.problems
            if task_id in samples
        ]

    def runs(self, cell: Cell, *, texts: bool) -> Iterator[RunRecord]:
        counts = dict.fromkeys(cell.problems, 0)
        for item in self.items:
            task_id = item.problem.task_id
            if task_id in counts:
                yield RunRecord(task_id, counts[task_id], (self._attempt(item, texts),))
                counts[task_id] += 1

    def _attempt(self, item: BatchItem, texts: bool) -> AttemptRecord:
        usage = self._usage.get(id(item), UNKNOWN_USAGE)
        reply = item.stored_reply(self._spool, texts=texts)
        return AttemptRecord(
            number=1,
            # What a solution's model was asked is unknown. Regrading tells the two apart by this.
            prompt=item.problem.prompt if item.continues else "",
            reply=replace(
                reply, prompt_tokens=usage.prompt_tokens, completion_tokens=usage.completion_tokens
            ),
            code=self._spool.get(item.code) if texts else "",
            verdict=None,
            grade=item.result,
            usage=usage,
            seconds=0.0,
        )

    def verdict_lines(self) -> Iterator[dict[str, object]]:
        return ({"task_id": item.problem.task_id, **asdict(item.result)} for item in self.items)
