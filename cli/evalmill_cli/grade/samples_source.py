"""A samples file or folder, as a sweep with one cell for each benchmark."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from evalmill.benchmarks.catalogue import Catalogue
from evalmill.benchmarks.matching import Matcher
from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.samples import needs_fences
from evalmill.errors import InputError
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Spool
from evalmill.languages import PYTHON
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
from evalmill_cli.grade.continuing import as_given
from evalmill_cli.grade.fitting import benchmarks_for
from evalmill_cli.grade.matchers import Matchers
from evalmill_cli.grade.pools import Pool
from evalmill_cli.grade.request import GradeRequest
from evalmill_cli.grade.thinking import noted
from evalmill_cli.terminal import say, warn


class SamplesSource:
    """Samples to grade. All are read at once, so that a bad line stops the command before work."""

    def __init__(self, request: GradeRequest, spool: Spool) -> None:
        self._spool, self._matchers = spool, Matchers(request.options)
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
        # By language and task id.
        self._covered: dict[tuple[str, str], Problem] = {}
        self._homes: dict[tuple[str, str], Catalogue] = {}
        self._failed: list[tuple[Problem, Failure]] = []
        # By the item's id. Most files count no tokens, and pay nothing for this.
        self._usage: dict[int, Usage] = {}
        answers = answers_to_grade(request.samples, request.benchmarks, self._matchers.open)
        self._label, self._step = request.label or answers.model or info.name, request.step
        self._row = request.label or answers.model or row_from_name(info.name, request.samples)
        self._matchers.use(benchmarks_for(request, answers.task), answers.task.options)
        self._read(request, answers)
        self.benchmark_files = [each.path for each in self._matchers.catalogues if each.path]
        used = set(map(id, self._homes.values()))
        self._catalogues = [each for each in self._matchers.catalogues if id(each) in used]
        self.failures = {n: self._failures(each) for n, each in enumerate(self._catalogues)}

    def _read(self, request: GradeRequest, answers: Answers) -> None:
        skipped: Counter[str] = Counter()
        dropped = "" if request.benchmarks else answers.task.dropped
        counted: dict[str, Matcher] = {}
        wanted, others = self._matchers.wanted, Counter[str]()
        for answer in answers.each:
            language = self._matchers.language_of(answer)
            if wanted and language not in ("", wanted):
                others[language] += 1
                continue
            matcher = self._matchers.of(answer, "" if wanted else language)
            if answer.counted and answer.task_id in ("0", "1"):
                counted[answer.task_id] = matcher
            ids = (answer.task_id, *answer.other_ids)
            if match := next(filter(None, map(matcher.match, ids)), None):
                self._add(answer, *match, thinking=bool(request.thinking))
            elif request.skip_unknown or dropped:
                skipped[answer.task_id] += 1
            else:
                unknown = matcher.unknown(answer.task_id, answer.place)
                raise InputError(f"{unknown} {answers.task.ids}".strip())
        if counted.keys() == {"1"} and (first := counted["1"].match("0")):
            raise InputError(
                f"{request.samples} numbers its samples from 1, as Inspect does where they have no "
                f"id, and {first[0].name} starts at {first[1]}. Give each sample its problem's "
                'whole id, as "id" or as "task_id" in its metadata.'
            )
        if self._failed and not self.items:
            raise no_replies(request.samples, [failure for _, failure in self._failed])
        if others and not (self.items or skipped):
            raise InputError(
                f"{request.samples} has no sample in {wanted}, only in {_some(others)}. "
                "Choose one of those with --language."
            )
        if others:
            say(f"Samples in other languages left out: {others.total():,} ({_some(others)}).")
        examples = _some(skipped, 3)
        if not self.items:
            raise InputError(f"No sample is of a known problem ({examples}). Check --benchmark.")
        if skipped:
            left = f"Samples of unknown problems left out: {skipped.total():,} ({examples})."
            warn(f"{left} {dropped}".strip())

    def _add(self, answer: Answer, catalogue: Catalogue, task_id: str, *, thinking: bool) -> None:
        if (key := (catalogue.language, task_id)) not in self._covered:
            self._covered[key], self._homes[key] = catalogue.problems[task_id](), catalogue
        problem, grader = self._covered[key], (catalogue.environment, self.info.grading)
        if isinstance(answer.reply, Failure):
            self._failed.append((problem, answer.reply))
            return
        reply, continues = as_given(answer, set_apart(answer.reply, thinking), problem)
        whole = answer.extracted and needs_fences(problem)
        given = (problem, reply, self._spool, grader)
        self.items.append(BatchItem.of(*given, continues=continues, whole=whole))
        if answer.reply.usage != UNKNOWN_USAGE:
            self._usage[id(self.items[-1])] = answer.reply.usage

    def _failures(self, catalogue: Catalogue) -> list[FailedRun]:
        """They are numbered after their problem's replies."""
        counts = Counter(item.problem.task_id for item in self._of(catalogue) if self._failed)
        failures = []
        for problem, each in self._failed:
            if self._homes[problem.language, problem.task_id] is catalogue:
                task_id, detail = problem.task_id, storable(each.detail)
                failures.append(FailedRun(task_id, counts[task_id], each.cause, detail))
                counts[task_id] += 1
        return failures

    def _of(self, catalogue: Catalogue) -> Iterator[BatchItem]:
        for item in self.items:
            if self._homes[item.problem.language, item.problem.task_id] is catalogue:
                yield item

    def cells(self) -> list[Cell]:
        return [self._cell(number, each) for number, each in enumerate(self._catalogues)]

    def _cell(self, number: int, catalogue: Catalogue) -> Cell:
        several = len(self._catalogues) > 1
        keys = ((catalogue.language, task_id) for task_id in catalogue.problems)
        problems = [self._covered[key] for key in keys if self._homes.get(key) is catalogue]
        return Cell(
            id=number,
            label=f"{self._label} {catalogue.name}" if several else self._label,
            benchmark=catalogue.name,
            # It takes parsing every problem, and the printed report does not show it.
            benchmark_digest=catalogue.whole().digest if self._digests_wanted else "",
            benchmark_size=len(catalogue.problems),
            environment=catalogue.environment,
            problems=tuple(problem.task_id for problem in problems),
            benchmark_options=dict(self._matchers.options_of(catalogue)),
            tiers=tiers_of(problems),
            benchmark_notes=catalogue.notes + tier_notes(problems),
            benchmark_origin=catalogue.origin,
            row=self._row,
            column=catalogue.name,
            step=self._step,
            tags=tags_of([problem.tags for problem in problems]),
        )

    def problems(self, cell: Cell) -> list[Problem]:
        language = self._catalogues[cell.id].language
        return [self._covered[language, task_id] for task_id in cell.problems]

    def pools(self) -> list[Pool]:
        pools: list[Pool] = []
        for number, catalogue in enumerate(self._catalogues):
            samples = defaultdict[str, list[BatchItem]](list)
            for item in self._of(catalogue):
                samples[item.problem.task_id].append(item)
            covered = (task_id for task_id in catalogue.problems if task_id in samples)
            pools += (Pool(number, catalogue.name, samples[task_id]) for task_id in covered)
        return pools

    def runs(self, cell: Cell, *, texts: bool) -> Iterator[RunRecord]:
        counts = dict.fromkeys(cell.problems, 0)
        for item in self._of(self._catalogues[cell.id]):
            task_id = item.problem.task_id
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
        for item in self.items:
            problem = item.problem
            language = {} if problem.language == PYTHON else {"language": problem.language}
            yield {"task_id": problem.task_id, **language, **asdict(item.result)}


def _some(counts: Counter[str], most: int = 12) -> str:
    return ", ".join(list(counts)[:most]) + (", ..." if len(counts) > most else "")
