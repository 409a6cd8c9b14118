"""A test kind is one registration, and tells the language what code to look for."""

import json
from dataclasses import dataclass, replace

import pytest

from evalmill import InputError, Reply, Verdict
from evalmill.benchmarks import Problem
from evalmill.grading import Grader
from evalmill.testkinds import TEST_KINDS
from evalmill.testkinds.calls.references import collect
from evalmill_sandbox.job import Job, pack_arguments
from evalmill_sandbox.reading import read_record
from tests.sandbox.boxes import opened

SCRIPT = "import sys\n\nnumbers = map(int, sys.stdin.read().split())\nprint(sum(numbers))\n"
REPLY = f"<think>```python\nprint(0)\n```</think>Add them:\n```python\n{SCRIPT}```\nDone."
SUMS = Problem("S/0", "Sum.", "", "", '[["1 2", "3"]]', '[["-1 -2", "-3"]]', kind="printing")
FEED = """
import io, sys
def f(code, text):
    sys.stdin, sys.stdout = io.StringIO(text), io.StringIO()
    exec(code, {})
    return sys.stdout.getvalue().strip()
"""


@dataclass
class Pairs:
    text: str
    size = reference_seconds = 0

    def to_bytes(self):
        return self.text.encode()


class Printing:
    def find_code(self, given, reply, continues):
        return given.language.find_program(reply)

    async def prepare(self, given, plus):
        return Pairs(given.problem.plus_inputs if plus else given.problem.base_inputs)

    def load(self, data):
        return Pairs(data.decode())

    async def judge(self, given, tests, code, keep_going):
        ((text, wanted),) = json.loads(tests.text)
        records, _ = await collect(given.run, Job(FEED, "f", inputs=[pack_arguments([code, text])]))
        right = read_record(records[1]).data == wanted
        return Verdict(right, None if right else "wrong_answer")


async def test_a_script_that_reads_stdin_is_found_whole_and_graded_by_its_own_kind(monkeypatch):
    monkeypatch.setitem(TEST_KINDS, "printing", Printing())
    async with opened("local") as sandbox:
        grade_reply = Grader(sandbox).grade_reply
        code, grade = await grade_reply(SUMS, Reply(REPLY), False)
        assert (code, grade.plus) == (SCRIPT, True)
        unsigned = REPLY.replace("sum(numbers)", "abs(sum(numbers))")
        _, grade = await grade_reply(SUMS, Reply(unsigned), False)
        assert (grade.base, grade.plus, grade.kind) == (True, False, "wrong_answer")
        _, grade = await grade_reply(SUMS, Reply(unsigned, finish_reason="length"), False)
        assert grade.kind == "truncated"
        for unknown in (replace(SUMS, kind="dancing"), replace(SUMS, language="cobol")):
            with pytest.raises(
                InputError, match="this evalmill knows calls, stdio, suite, printing in python"
            ):
                await grade_reply(unknown, Reply(REPLY), False)
