"""Running a program on inputs to see what it does. Nothing here knows a right answer."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from evalmill.execution import Execution
from evalmill.testkinds import feedback
from evalmill.testkinds.kind import GradingContext, collect
from evalmill_sandbox.job import Job
from evalmill_sandbox.reading import Fault, Outcome, read_outcome, read_record
from evalmill_sandbox.runner.wire import LENGTH, NOTE_BYTES

OUTPUT_CHARACTERS = 2000
_TRACED_LINES = 10_000
_QUICK_BYTES = 16 << 10
_NOT_RUN = "It was not run, since the program hung or died on earlier inputs"


@dataclass(frozen=True)
class Runs:
    """A job whose calls each end in an `Outcome`, which `read` makes into a value and an answer.

    `subject` is what its errors call one of them.
    """

    given: GradingContext
    job: Job
    subject: str
    read: Callable[[Outcome], tuple[Any, str] | Fault]

    async def executions(self, trace: bool) -> list[Execution]:
        # Nothing is measured again here, so a hang need not run on past its limit.
        job = replace(self.job, keep_going=True, grace=1.0)
        results = await self._run_all(_traced(job, 0) if trace else job)
        cut_off = [index for index, (_, is_cut) in enumerate(results) if is_cut]
        executions = [execution for execution, _ in results]
        if trace and cut_off:
            again = await self._run_all(_traced(_only(job, cut_off), _TRACED_LINES))
            for index, (early, _) in zip(cut_off, again, strict=True):
                error = executions[index].error
                executions[index] = replace(early, value=None, answer="", error=error)
        return executions

    async def _run_all(self, job: Job) -> list[tuple[Execution, bool]]:
        """Each with whether it was cut off, so that what it printed was lost."""
        results: list[tuple[Execution, bool]] = []
        count, rest, seconds = len(job.inputs), _NOT_RUN, job.total_seconds
        for _ in range(1 if self.given.stop_on_hang else feedback.MOST_STOPS):
            if len(results) == count or seconds <= 0:
                break
            left = replace(_only(job, list(range(len(results), count))), total_seconds=seconds)
            records, ending = await collect(self.given.run, left, may_be_lost=True)
            seconds -= ending.seconds
            if not records:
                rest = feedback.ended(feedback.LOADING, ending, job.memory_mb).reason
                break
            if isinstance(loading := read_record(records[0][:NOTE_BYTES]), Fault):
                rest = self._error(feedback.LOADING, loading)
                break
            for record in records[1:]:
                if len(record) < _QUICK_BYTES:
                    results.append(self._execution(job, record))
                else:
                    results.append(await asyncio.to_thread(self._execution, job, record))
            if len(results) < count:
                error = feedback.ended(self.subject, ending, job.memory_mb).reason
                results.append((Execution(error=error), ending.why != "lost"))
                if ending.why in ("lost", "out_of_time"):
                    break
        return results + [(Execution(error=rest), False)] * (count - len(results))

    def _execution(self, job: Job, record: bytes) -> tuple[Execution, bool]:
        outcome = read_outcome(record)
        if isinstance(outcome, Fault):
            if outcome.what == "too_large":
                return Execution(error=f"{self.subject} printed far too much"), True
            return Execution(error=self._error(self.subject, outcome)), False
        variables = ""
        if job.driver == "traced":
            data = outcome.output
            end = LENGTH.size + int.from_bytes(data[: LENGTH.size], "little")
            variables = feedback.printable(_text(data[LENGTH.size : end], NOTE_BYTES))
            outcome = replace(outcome, output=data[end:])
        seen = Execution(output=_text(outcome.output, OUTPUT_CHARACTERS), variables=variables)
        if outcome.status and not outcome.error:
            return replace(seen, error=feedback.exited(self.subject, outcome.status).reason), False
        result = outcome.error if outcome.status and outcome.error else self.read(outcome)
        if isinstance(result, Fault):
            return replace(seen, error=self._error(self.subject, result)), False
        return replace(seen, value=result[0], answer=result[1]), False

    def _error(self, subject: str, fault: Fault) -> str:
        return feedback.faulted(subject, fault, self.job.entry_point, self.job.source).reason


def rounded(number: float) -> float:
    """To the benchmarks' usual tolerance. In two steps, so that a last bit cannot tip a tie."""
    return number if number.is_integer() else round(float(f"{number:.12g}"), 6)


def _only(job: Job, indices: list[int]) -> Job:
    slow = {new: job.slow_calls[old] for new, old in enumerate(indices) if old in job.slow_calls}
    return replace(job, inputs=[job.inputs[index] for index in indices], slow_calls=slow)


def _traced(job: Job, lines: int) -> Job:
    return replace(
        job,
        driver="traced",
        options={**job.options, "inner": job.driver, "lines": lines},
        whole_bytes=job.whole_bytes + NOTE_BYTES,
        spare_bytes=job.spare_bytes + NOTE_BYTES * len(job.inputs),
    )


def _text(data: bytes, most: int) -> str:
    return feedback.without_addresses(data[: 4 * most].decode(errors="replace"))[:most]
