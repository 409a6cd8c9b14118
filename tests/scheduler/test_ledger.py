import pytest

from evalmill.grading.grade import Grade
from evalmill.journal import FIRST_GENERATION, Entry
from evalmill.reply import Reply, Usage
from evalmill.settings import GradingSettings
from evalmill_scheduler.store import write_sweep
from evalmill_scheduler.store.ledger import Ledger
from evalmill_scheduler.store.plan import RunId
from evalmill_scheduler.store.records import AttemptRecord, RunRecord, SweepInfo

RUN = RunId(1, "P/0", 0)
ENTRY = Entry(FIRST_GENERATION, 1.0, Reply("text \ud800"))
ATTEMPT = AttemptRecord(1, "p", Reply("r"), "c", None, Grade(True, True, "passed"), Usage(), 1.0)
RECORD = RunRecord("P/0", 0, (ATTEMPT,))


@pytest.fixture
def ledger(tmp_path):
    write_sweep(tmp_path / "s.db", SweepInfo("s", "sweep", "", GradingSettings()), [], [])
    ledger = Ledger(tmp_path / "s.db")
    with ledger.transaction():
        yield ledger
    ledger.rest()


def test_a_late_workers_writes_are_refused(ledger):
    late, _ = ledger.dispatch(RUN)
    assert ledger.dispatch(RUN) is None
    assert ledger.release(RUN, late, lost=True)
    current, losses = ledger.dispatch(RUN)
    assert (current > late, losses) == (True, 1)
    assert not ledger.checkpoint(RUN, late, ENTRY)
    assert not ledger.finish(RUN, late, RECORD)
    assert not ledger.fail(RUN, late, "refused", "")
    assert not ledger.release(RUN, late)
    assert ledger.finish(RUN, current, RECORD)


def test_what_is_delivered_twice_is_recorded_once(ledger):
    token, _ = ledger.dispatch(RUN)
    assert [ledger.checkpoint(RUN, token, ENTRY) for _ in range(2)] == [True, False]
    assert ledger.entries(RUN) == [ENTRY]
    assert [ledger.finish(RUN, token, RECORD) for _ in range(2)] == [True, False]
    assert (ledger.dispatch(RUN), ledger.entries(RUN)) == (None, [])
    assert ledger.done_by_problem(1, 1) == [("P/0", 1, 1, 1)]


def test_a_failed_run_keeps_its_checkpoints(ledger):
    token, _ = ledger.dispatch(RUN)
    ledger.checkpoint(RUN, token, ENTRY)
    ledger.fail(RUN, token, "server_down", "")
    assert ledger.dispatch(RUN) is None
    ledger.retry(1, ["P/0"])
    assert ledger.dispatch(RUN)
    assert ledger.entries(RUN) == [ENTRY]
