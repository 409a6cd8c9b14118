"""One program against some inputs: running it, and judging each output as it comes."""

import asyncio

from evalmill.benchmarks.tiers import Test
from evalmill.testkinds import complaints, feedback
from evalmill.testkinds.building import Executable
from evalmill.testkinds.feedback import Failure
from evalmill.testkinds.kind import FailedTest, GradingContext
from evalmill.testkinds.pieces import limits
from evalmill.testkinds.stdio import checker, wording
from evalmill.testkinds.stdio.outputs import compare
from evalmill.verdict import Verdict
from evalmill_sandbox.job import Job, pack_arguments
from evalmill_sandbox.reading import Fault, read_outcome, read_record

LEAST_OUTPUT = 4 << 20
_QUICK_BYTES = 16 << 10


class Trial:
    """With `keep_going` every input is tried, for the score. A program in Python is not `built`."""

    def __init__(
        self,
        given: GradingContext,
        tests: list[Test],
        code: str,
        keep_going: bool,
        built: Executable | None,
    ):
        self._built = built
        self._given, self._code, self._keep_going = given, code, keep_going
        # Real processes share nothing, so order cannot matter, and small tests fail soonest.
        free = not (keep_going or given.in_order) and "faked_streams" not in given.options
        self._tests = sorted(tests, key=lambda test: len(test[0]).bit_length()) if free else tests
        self._next = self._passed = 0
        self._loaded = self._over = False
        self._failures: dict[int, Failure] = {}
        self._unchecked: dict[int, bytes] = {}

    async def verdict(self) -> Verdict:
        count = len(self._tests)
        for _ in range(feedback.MOST_STOPS):
            self._loaded = False
            ending = await self._given.run(self._job(), self._take)
            if self._over or self._next == count:
                break
            subject = self._subject() if self._loaded else feedback.LOADING
            self._fail(feedback.ended(subject, ending, self._given.settings.memory_mb))
            self._next += 1
            if self._over or not self._loaded or ending.why == "lost" or self._next == count:
                break
        await self._ask_checker()
        if not self._failures:
            return Verdict(True)
        index = min(self._failures)
        first, packed = self._failures[index], pack_arguments([self._tests[index][0]])
        return FailedTest(False, first.kind, first.reason, self._passed / count, (), packed)

    def _job(self) -> Job:
        tests = self._tests[self._next :]
        # Coarse, so that it tells the program next to nothing about the answers.
        most = max(LEAST_OUTPUT, 2 << max(len(expected) for _, expected in tests).bit_length())
        inputs = [pack_arguments([given]) for given, _ in tests]
        return script_job(self._given, self._code, self._keep_going, inputs, most, self._built)

    async def _take(self, records: list[bytes]) -> bool:
        if not self._loaded:
            self._loaded = True
            loading = read_record(records.pop(0)[:4096])
            if isinstance(loading, Fault):
                self._fail(feedback.faulted(feedback.LOADING, loading, "", self._code))
                self._over = True
        while records and not self._over:
            record = records.pop(0)
            if len(record) + len(self._tests[self._next][1]) < _QUICK_BYTES:
                self._judge(record)
            else:
                await asyncio.to_thread(self._judge, record)
            self._next += 1
        return not self._over

    def _judge(self, record: bytes) -> None:
        outcome, options = read_outcome(record), self._given.options
        if isinstance(outcome, Fault):
            self._fail(self._faulted(outcome))
            return
        given, expected = self._tests[self._next]
        if outcome.status and self._built:
            self._fail(complaints.of_run(self._built.language, self._subject(), outcome, False))
            return
        if outcome.status:
            exited = feedback.exited(self._subject(), outcome.status)
            self._fail(self._faulted(outcome.error) if outcome.error else exited)
            return
        if "checker" in options:
            self._unchecked[self._next] = outcome.output
            return
        rule, tolerance = comparison(self._given)
        if (difference := compare(rule, outcome.output, expected, tolerance)) is None:
            self._passed += 1
        elif outcome.error:
            # A thread's exception leaves the exit status at 0, but it is the cause.
            self._fail(self._faulted(outcome.error))
        else:
            self._fail(wording.wrong_output(given, difference))

    async def _ask_checker(self) -> None:
        """Only now that the program has given up its slot, which the checker may need."""
        for index, output in self._unchecked.items():
            test = self._tests[index]
            if output == test[1] or await checker.accepts(self._given, test, output):
                self._passed += 1
                continue
            self._failures[index] = wording.refused_output(test[0], output)
            if not self._keep_going:
                return

    def _faulted(self, fault: Fault) -> Failure:
        if fault.what == "too_large":
            return Failure("wrong_answer", f"{self._subject()} printed far more than expected")
        return feedback.faulted(self._subject(), fault, "", self._code)

    def _subject(self) -> str:
        return feedback.printable(wording.subject(self._tests[self._next][0]))

    def _fail(self, failure: Failure) -> None:
        self._failures[self._next] = failure
        self._over = not self._keep_going


def script_job(
    given: GradingContext,
    code: str,
    keep_going: bool,
    inputs: list[bytes],
    most_output: int,
    built: Executable | None,
) -> Job:
    if built is not None:
        seconds = limits(given, len(inputs))
        return built.job(given, keep_going, most_output, most_output, inputs=inputs, **seconds)
    like = given.options.get("faked_streams")
    return given.job(
        code,
        keep_going,
        driver="faked_streams" if like else "script",
        tree=not like,
        options={"like": like, "most_output": most_output},
        inputs=inputs,
        whole_bytes=most_output + (8 << 10),
        spare_bytes=most_output * min(len(inputs), 8) + (8 << 10),
        max_value_bytes=2 * most_output,
        **limits(given, len(inputs)),
    )


def comparison(given: GradingContext) -> tuple[str, float]:
    """The rule by which outputs are compared, and its tolerance."""
    tolerance = given.problem.atol or (1e-6 if given.fair else 0.0)
    return given.options.get("compare", "tokens"), tolerance
