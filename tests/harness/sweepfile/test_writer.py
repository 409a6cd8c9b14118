from dataclasses import replace

import pytest

from evalmill.loop.journal import FIRST_GENERATION, Entry
from evalmill.reply import Reply, Usage
from evalmill.settings import GradingSettings
from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.records import AttemptRecord, RunId, RunRecord, SweepInfo
from evalmill.sweepfile.writer import SweepWriter
from evalmill.verdict import Grade

RUN = RunId(1, "P/0", 0)
ENTRY = Entry(FIRST_GENERATION, 1.0, Reply("text \ud800"))
ATTEMPT = AttemptRecord(1, "p", Reply("r"), "c", None, Grade(True, True, "passed"), Usage(), 1.0)
RECORD = RunRecord("P/0", 0, (ATTEMPT,))


@pytest.fixture
def writer(tmp_path):
    write_sweep(tmp_path / "s.db", SweepInfo("s", "sweep", "", GradingSettings()), [], [])
    writer = SweepWriter(tmp_path / "s.db")
    with writer.transaction():
        yield writer
    writer.rest()


def test_a_late_workers_writes_are_refused(writer):
    late, _ = writer.dispatch(RUN)
    assert writer.dispatch(RUN) is None
    assert writer.release(RUN, late, lost=True)
    current, losses = writer.dispatch(RUN)
    assert (current > late, losses) == (True, 1)
    assert not writer.checkpoint(RUN, late, ENTRY)
    assert not writer.finish(RUN, late, RECORD)
    assert not writer.fail(RUN, late, "refused", "")
    assert not writer.release(RUN, late)
    assert writer.finish(RUN, current, RECORD)


def test_what_is_delivered_twice_is_recorded_once(writer):
    token, _ = writer.dispatch(RUN)
    assert [writer.checkpoint(RUN, token, ENTRY) for _ in range(2)] == [True, False]
    assert writer.entries(RUN) == [ENTRY]
    assert [writer.finish(RUN, token, RECORD) for _ in range(2)] == [True, False]
    assert (writer.dispatch(RUN), writer.entries(RUN)) == (None, [])
    assert writer.done_by_problem(1, 1) == [("P/0", 1, 1, 1)]


def test_a_failed_run_keeps_its_checkpoints(writer):
    token, _ = writer.dispatch(RUN)
    writer.checkpoint(RUN, token, ENTRY)
    writer.fail(RUN, token, "server_down", "")
    assert writer.dispatch(RUN) is None
    writer.retry(1, ["P/0"])
    assert writer.dispatch(RUN)
    assert writer.entries(RUN) == [ENTRY]


def test_a_doubt_is_stored_and_goes_when_the_run_is_graded_again(writer):
    doubted = replace(ATTEMPT, grade=Grade(False, False, "timeout", "slow", "Its reference fails."))
    first = replace(RECORD, attempts=(doubted,))
    writer.finish(RUN, writer.dispatch(RUN)[0], first)
    assert writer.result(RUN) == first
    writer.reopen([1])
    writer.finish(RUN, writer.dispatch(RUN)[0], RECORD, before=first)
    assert writer.result(RUN) == RECORD
