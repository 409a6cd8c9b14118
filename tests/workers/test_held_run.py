from types import SimpleNamespace

from evalmill.loop.journal import Entry
from evalmill_workers.runs.held_run import HeldRun


def test_a_lent_call_or_an_old_judgement_that_the_run_never_wanted_is_not_its_own():
    used = ["1/generate", "once/tests/a", "once/tests/a/inner", "select/new"]
    entries = [Entry(key, 0.0) for key in (*used, "once/tests/ab", "select/old")]
    run = HeldRun(SimpleNamespace(entries=entries, put_off=(), charges=()), None)
    for key in ("once/tests/a", "select/new"):
        run.recall(key)
    assert [entry.key for entry in run.used_entries()] == used
