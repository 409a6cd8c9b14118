"""One program against its calls: running it, judging each record, measuring again in doubt."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from evalmill.settings import GradingSettings
from evalmill.testkinds import feedback
from evalmill.testkinds.calls import wording
from evalmill.testkinds.calls.answers import Returned, is_nearly, is_right, is_wrapped
from evalmill.testkinds.calls.cases import Cases
from evalmill.testkinds.calls.references import whole_value_job
from evalmill.testkinds.feedback import Failure
from evalmill.testkinds.kind import FailedTest, RunJob, collect
from evalmill.verdict import Verdict
from evalmill_sandbox.job import Ending, Job
from evalmill_sandbox.reading import Fault, LargeValue, Value, read_record
from evalmill_sandbox.runner.wire import NOTE_BYTES

# How often a program is run again, for each kind of ending that need not be the program's doing.
_RERUNS = {"close": 2, "nearly_done": 1}
# On a slow processor, a reference can itself need more than `task_seconds`.
_REFERENCE_TOTALS = 2
# Values larger than this are never moved, so they must be exactly equal.
_MOVABLE_BYTES = 32 << 20
_BYTES_BETWEEN_YIELDS = 8192

# The whole expected value of a call, in a record of up to so many bytes.
WholeExpected = Callable[[int, int], Awaitable[bytes]]


class Trial:
    """One test of a program. With `keep_going` every call is made, for the score."""

    def __init__(
        self,
        run: RunJob,
        settings: GradingSettings,
        cases: Cases,
        code: str,
        keep_going: bool,
        whole_expected: WholeExpected | None = None,
        script: str = "",
        adjust: Callable[[Job], Job] = lambda job: job,
    ) -> None:
        self._run, self._cases, self._whole_expected = run, cases, whole_expected
        self._job = adjust(usual_job(settings, cases, code, script, keep_going))
        self._start_over()

    async def verdict(self) -> Verdict:
        await self._run_all()
        for index, actual, expected in self._undecided:
            if self._job.keep_going or self._first is None or index < self._first[0]:
                await self._decide(index, actual, expected)
        if self._first is None:
            return Verdict(True)
        (index, failure), inputs = self._first, self._cases.inputs
        score = self._passed / max(len(inputs), 1)
        packed = inputs[index] if index < len(inputs) else b""
        return FailedTest(False, failure.kind, failure.reason, score, (), packed)

    async def _run_all(self) -> None:
        reruns: Counter[tuple[str, int]] = Counter()
        count = len(self._cases.inputs)
        while True:
            ending = await self._run_rest()
            if self._over or (self._loaded and self._next == count):
                return
            nearly_done = ending.why == "out_of_time" and self._next >= 0.8 * count
            doubt = "nearly_done" if nearly_done else ending.why
            occasion = (doubt, self._next if doubt == "close" else 0)
            reruns[occasion] += 1
            if reruns[occasion] <= _RERUNS.get(doubt, 0) and self._job.grace > 1:
                if doubt == "close":
                    self._seconds += self._limit(self._next)
                else:
                    self._start_over()
                continue
            subject = self._subject(self._next) if self._loaded else feedback.LOADING
            self._fail(self._next, partial(feedback.ended, subject, ending, self._job.memory_mb))
            self._next += 1
            self._stops += 1
            hopeless = not self._loaded or ending.why in ("out_of_time", "lost")
            if self._over or hopeless or self._stops == feedback.MOST_STOPS or self._next == count:
                return

    def _start_over(self) -> None:
        self._next = self._passed = self._stops = 0
        self._loaded = self._over = False
        self._seconds = self._job.total_seconds
        self._first: tuple[int, Failure] | None = None
        self._undecided: list[tuple[int, Returned, Returned]] = []

    async def _run_rest(self) -> Ending:
        job, start = self._job, self._next
        if start:
            slow = {index - start: limit for index, limit in job.slow_calls.items()}
            inputs = job.inputs[start:]
            job = replace(job, inputs=inputs, slow_calls=slow, total_seconds=self._seconds)
        self._loaded = False
        ending = await self._run(job, self._take)
        self._seconds -= ending.seconds
        return ending

    async def _take(self, records: list[bytes]) -> bool:
        if not self._loaded:
            loading = _read(records.pop(0))
            self._loaded = True
            if isinstance(loading, Fault):
                self._fail(self._next, partial(self._faulted, feedback.LOADING, loading))
                self._over = True
                return False
        start = self._next
        expected = self._cases.expected[start : start + len(records)]
        self._next += len(records)
        if records == expected:
            self._passed += len(records)
            return True
        read = 0
        for index, (record, right) in enumerate(zip(records, expected, strict=True), start):
            if record == right:
                self._passed += 1
                continue
            self._judge(index, _read(record))
            if self._over:
                return False
            read += len(record) + len(right) + 32
            if read > _BYTES_BETWEEN_YIELDS:
                read = 0
                await asyncio.sleep(0)
        return True

    def _judge(self, index: int, actual: Returned | Fault) -> None:
        if isinstance(actual, Fault):
            returned = actual.what in ("too_large", "too_deep")
            if not (returned and self._cases.rule in ("not_none", "anything")):
                self._fail(index, partial(self._faulted, index, actual))
                return
            actual = Value((..., "large"), "large")
        expected = read_record(self._cases.expected[index])
        assert not isinstance(expected, Fault), "no expected value is a fault"
        right = self._is_right(index, actual, expected)
        if right is None and max(_size(actual), _size(expected)) <= _MOVABLE_BYTES:
            self._undecided.append((index, actual, expected))
        else:
            self._note(index, bool(right), actual, expected)

    async def _decide(self, index: int, actual: Returned, expected: Returned) -> None:
        """Make the call again on both sides, this time for the whole values."""
        assert self._whole_expected is not None
        room = 6 * max(_size(actual), _size(expected))
        # The call has been timed already, and moving its value is not the program's cost.
        limit = 4 * self._limit(index)
        job = whole_value_job(self._job, self._cases.inputs[index], room)
        job = replace(job, call_seconds=limit, slow_calls={})
        records, ending = await collect(self._run, job)
        if len(records) < 2:
            subject = self._subject(index)
            self._fail(index, partial(feedback.ended, subject, ending, job.memory_mb))
            return
        wanted = await self._whole_expected(index, room)

        def compare() -> bool:
            got, right = read_record(records[1]), read_record(wanted)
            if isinstance(got, Fault) or isinstance(right, Fault):
                return False
            return bool(self._is_right(index, got, right))

        self._note(index, await asyncio.to_thread(compare), actual, expected)

    def _is_right(self, index: int, actual: Returned, expected: Returned) -> bool | None:
        cases = self._cases
        arguments = partial(cases.arguments, index)
        right = is_right(cases.rule, actual, expected, arguments, cases.tolerance(index))
        if right or not cases.fair or cases.rule not in ("equal", "equal_or_first"):
            return right
        if isinstance(actual, Value) and isinstance(expected, Value):
            unwrap = cases.rule == "equal_or_first" and is_wrapped(expected.data)
            answers = [expected.data, *(expected.data if unwrap else ())]
            return any(is_nearly(actual.data, answer) for answer in answers)
        return None if isinstance(expected, LargeValue) and expected.numeric else right

    def _note(self, index: int, right: bool, actual: Returned, expected: Returned) -> None:
        if right:
            self._passed += 1
        else:
            rule = self._cases.rule
            self._fail(
                index, lambda: wording.wrong_answer(self._subject(index), rule, actual, expected)
            )

    def _fail(self, index: int, describe: Callable[[], Failure]) -> None:
        if self._first is None or index < self._first[0]:
            self._first = (index, describe())
        self._over = not self._job.keep_going

    def _faulted(self, step: int | str, fault: Fault) -> Failure:
        subject = step if isinstance(step, str) else self._subject(step)
        job = self._job
        return feedback.faulted(subject, fault, job.entry_point, job.source, job.script)

    def _subject(self, index: int) -> str:
        if self._job.script:
            return "Running the tests"
        return wording.call_text(self._cases.entry_point, self._cases.arguments(index))

    def _limit(self, index: int) -> float:
        return self._job.slow_calls.get(index, self._job.call_seconds)


def usual_job(
    settings: GradingSettings, cases: Cases, code: str, script: str, keep_going: bool
) -> Job:
    least = settings.min_test_seconds
    limits = {index: settings.reference_factor * took for index, took in cases.seconds.items()}
    load_seconds = min(10 * least, settings.task_seconds)
    return Job(
        code,
        cases.entry_point,
        script,
        cases.inputs,
        fresh=settings.fresh,
        keep_going=keep_going,
        drain=cases.rule == "same_set",
        memory_mb=settings.memory_mb,
        load_seconds=load_seconds,
        call_seconds=load_seconds if script else least,
        slow_calls={index: limit for index, limit in limits.items() if limit > least},
        total_seconds=max(settings.task_seconds, _REFERENCE_TOTALS * cases.reference_seconds),
        # Coarse, so that it tells the program next to nothing about the answers.
        max_value_bytes=max(4 << 20, 2 << cases.largest.bit_length()),
    )


def _read(record: bytes) -> Returned | Fault:
    """The runner writes no long record here, so one that is long is forged, and slow to read."""
    return read_record(record) if len(record) <= NOTE_BYTES else Fault("garbled")


def _size(result: Returned) -> int:
    return max(NOTE_BYTES, result.size if isinstance(result, LargeValue) else 0)
