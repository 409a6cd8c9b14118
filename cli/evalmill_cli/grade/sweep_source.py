"""A sweep file, whose stored replies are graded again.

Only the grades change. What the validators said, and so which attempt was chosen, is history.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace

from evalmill.analysis.doubts import rules_of
from evalmill.analysis.pools import has_candidates
from evalmill.benchmarks import Problem
from evalmill.benchmarks.samples import is_extracted, needs_fences
from evalmill.errors import InputError
from evalmill.grading.batch import BatchItem
from evalmill.grading.spool import Spool
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import AttemptRecord, Cell, RuleChange, RunRecord, cell_key, tags_of
from evalmill_cli.grade.pools import Asked, Pool
from evalmill_cli.grade.renaming import renamed
from evalmill_cli.grade.request import GradeRequest
from evalmill_cli.grade.sweep_problems import SweepProblems
from evalmill_cli.grade.thinking import noted, read_again, with_thinking

_Asker = tuple[str, str, str]


def _asker(cell: Cell, run: RunRecord) -> _Asker:
    """Cells with one model share what it was asked once for a problem."""
    return cell.model.model_dump_json() if cell.model else "", cell.benchmark_digest, run.problem


class SweepSource:
    """A sweep's replies to grade. Where the rules change, each is graded under both."""

    def __init__(self, request: GradeRequest, reader: SweepReader, spool: Spool) -> None:
        self._request, self._reader, self._spool = request, reader, spool
        old = reader.info
        info = replace(old, origin="graded", grading=request.grading(old.grading))
        self.info = noted(info, request.thinking)
        self._problems: dict[int, dict[str, Problem]] = {}
        self._now: dict[int, list[BatchItem]] = {}
        self._under_old_rules: dict[int, list[BatchItem]] = {}
        self._stored_grades: dict[int, list[tuple[bool, bool]]] = {}
        self._asked = defaultdict[_Asker, Asked](dict)
        stored = self._stored = reader.cells()
        problems = SweepProblems(request, reader)
        problems.check_benchmarks(stored)
        self._cells = [self._read(cell, problems) for cell in renamed(stored, request)]
        problems.check_options_used()
        self.benchmark_files = problems.files
        self.failures = {cell.id: reader.failures(cell, stale=True) for cell in stored}
        batches = (*self._now.values(), *self._under_old_rules.values())
        self.items = [item for batch in batches for item in batch]
        if not self.items:
            raise InputError(f"{reader.path} has no finished run to grade. Run the sweep first.")

    def _read(self, cell: Cell, source: SweepProblems) -> Cell:
        old_rules, as_stored = rules_of(cell, self._reader.info), cell
        stored = source.stored(cell)
        cell, problems = source.choose(cell, stored)
        source.check_tests(cell, problems.values())
        tags = cell.tags | tags_of([problems[task_id].tags for task_id in cell.problems])
        grading = cell.grading and self._request.grading(cell.grading)
        cell = replace(cell, grading=grading, tags=tags)
        self._problems[cell.id] = problems
        settings = cell.grading or self.info.grading
        grader = (cell.environment, settings)
        items = self._now[cell.id] = []
        grades = self._stored_grades[cell.id] = []
        for run in self._reader.runs(cell, stale=True):
            problem = problems[run.problem]
            if self._request.select:
                self._keep_asked(_asker(as_stored, run), run)
            for attempt in run.attempts:
                reply = read_again(cell, attempt, self._request.thinking)
                grades.append((attempt.grade.base, attempt.grade.plus))
                continues = self._continues(cell, attempt, stored.get(run.problem, problem))
                whole = self._is_whole(cell, attempt, problem, continues)
                given = (problem, reply, self._spool, grader)
                items.append(BatchItem.of(*given, continues=continues, whole=whole))
        if settings.rules != old_rules:
            # The stored verdicts will not do: other limits or another sandbox may have made them.
            other = (cell.environment, settings.model_copy(update={"rules": old_rules}))
            self._under_old_rules[cell.id] = [replace(item, grader=other) for item in items]
        return with_thinking(cell, self._request.thinking)

    def _continues(self, cell: Cell, attempt: AttemptRecord, problem: Problem) -> bool:
        if cell.model:
            return cell.model.api == "completions"
        # Another tool's copy of the prompt may differ from ours.
        imported = self._reader.info.origin == "imported"
        return bool(attempt.prompt) if imported else attempt.prompt == problem.prompt

    def _is_whole(
        self, cell: Cell, attempt: AttemptRecord, problem: Problem, continues: bool
    ) -> bool:
        """Whether the reply is code that another tool took from a reply."""
        may_be = cell.model is None and (continues or self._reader.info.origin == "imported")
        return may_be and needs_fences(problem) and is_extracted(attempt.reply.text, attempt.code)

    def cells(self) -> list[Cell]:
        """A stop rests on the grades of its cell, and on those of the one that it names."""
        changed = {
            cell_key(self._reader.info, stored)
            for stored, cell in zip(self._stored, self._cells, strict=True)
            if self._has_changed(stored, cell)
        }
        # The cells of the copy have keys of their own.
        keys = {
            cell_key(self._reader.info, stored): cell_key(self.info, cell)
            for stored, cell in zip(self._stored, self._cells, strict=True)
        }
        cells = []
        for stored, cell in zip(self._stored, self._cells, strict=True):
            rests_on = {cell_key(self._reader.info, stored), *(s.against_key for s in cell.stops)}
            stops = tuple(
                replace(stop, against_key=keys.get(stop.against_key, stop.against_key))
                for stop in cell.stops
            )
            if cell.benchmark != stored.benchmark:
                stops = tuple(
                    replace(stop, shuffled_as=stop.shuffled_as or stored.benchmark)
                    for stop in stops
                )
            if rests_on & changed:
                stops = tuple(replace(stop, regraded=True) for stop in stops)
            cells.append(replace(cell, rule_change=self._rule_change(cell), stops=stops))
        return cells

    def _has_changed(self, stored: Cell, cell: Cell) -> bool:
        # Other rules set other problems aside.
        if cell.id in self._under_old_rules or cell.benchmark != stored.benchmark:
            return True
        grades = [(item.result.base, item.result.plus) for item in self._now[cell.id]]
        return grades != self._stored_grades[cell.id]

    def _rule_change(self, cell: Cell) -> RuleChange | None:
        if not (before := self._under_old_rules.get(cell.id)):
            return None
        pairs = zip(self._now[cell.id], before, strict=True)
        moves = [now.result.plus - then.result.plus for now, then in pairs]
        return RuleChange(before[0].grader[1].rules, len(moves), moves.count(1), moves.count(-1))

    def problems(self, cell: Cell) -> list[Problem]:
        return list(self._problems[cell.id].values())

    def pools(self) -> list[Pool]:
        pools: dict[tuple[int, str, int | None], Pool] = {}
        for stored, cell in zip(self._stored, self._cells, strict=True):
            items = iter(self._now[cell.id])
            for run in self._reader.runs(cell, texts=False, stale=True):
                own = list(zip(run.attempts, items, strict=False))
                answers, sample = [own[run.chosen - 1][1]], None
                if has_candidates(cell):
                    answers = [item for attempt, item in own if attempt.standing is not None]
                    sample = run.sample
                asked = self._asked.get(_asker(stored, run), {})
                empty = Pool(cell.id, cell.benchmark, [], sample, asked)
                pools.setdefault((cell.id, run.problem, sample), empty).items.extend(answers)
        return list(pools.values())

    def _keep_asked(self, asker: _Asker, run: RunRecord) -> None:
        for call in run.calls:
            if call.node == "Prepare" and call.name not in self._asked[asker]:
                text = self._spool.put(call.reply.text)
                self._asked[asker][call.name] = (text, call.reply.finish_reason)

    def runs(self, cell: Cell, *, texts: bool) -> Iterator[RunRecord]:
        items = iter(self._now[cell.id])
        for run in self._reader.runs(cell, texts=texts, stale=True):
            attempts = (self._regraded(cell, each, next(items), texts) for each in run.attempts)
            yield replace(run, attempts=tuple(attempts))

    def _regraded(
        self, cell: Cell, attempt: AttemptRecord, item: BatchItem, texts: bool
    ) -> AttemptRecord:
        if texts and item.continues and cell.model is None:
            # What `_continues` will look for, also if the problem has been replaced.
            attempt = replace(attempt, prompt=item.problem.prompt)
        read = item.stored_reply(self._spool, texts=texts)
        reply = replace(attempt.reply, text=read.text, reasoning=read.reasoning)
        code = self._spool.get(item.code) if texts else ""
        return replace(attempt, reply=reply, grade=item.result, code=code)

    def verdict_lines(self) -> Iterator[dict[str, object]]:
        for cell in self._cells:
            for run in self.runs(cell, texts=False):
                for attempt in run.attempts:
                    place = {"cell": cell.label, "sample": run.sample, "attempt": attempt.number}
                    grade = asdict(attempt.grade)
                    doubt = {"doubt": grade.pop("doubt")}
                    yield {"task_id": run.problem, **grade, **place, **doubt}
