import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import psutil
import pytest

from evalmill.child_process import child_process
from evalmill.errors import EvalmillError
from tests.support.cluster import until
from tests.support.processes import wait_until_gone

STUBBORN = "trap '' TERM; sleep 60 & echo $!; wait"
POLITE = "trap 'echo drained; exit 0' TERM; sleep 60 & echo $!; wait"
PARENT = """
import sys, time
from pathlib import Path
from evalmill.child_process import child_process

script, grace, log, scratch = sys.argv[1:]
with child_process(["sh", "-c", script], log=Path(log), grace=float(grace), scratch=Path(scratch)):
    time.sleep(60)
"""


def grandchild(log):
    return psutil.Process(int(until(lambda: log.exists() and log.read_text(), "its number")))


def test_the_child_gets_its_arguments_environment_and_log(tmp_path):
    log = tmp_path / "log"
    argv = ["sh", "-c", 'cat; echo "$1"; echo "$WORD" >&2; exit 7', "sh", "a $(b) 'c'"]
    with child_process(argv, env={**os.environ, "WORD": "hi"}, log=log, grace=1) as child:
        assert child.wait() == 7
    assert log.read_text() == "a $(b) 'c'\nhi\n"


def test_the_child_has_its_own_session_so_ctrl_c_misses_it(tmp_path):
    with child_process(["sleep", "60"], log=tmp_path / "log", grace=1) as child:
        assert os.getsid(child.pid) == child.pid


@pytest.mark.parametrize(("script", "grace", "status"), [(POLITE, 20, 0), (STUBBORN, 0.05, -9)])
def test_leaving_stops_the_child_and_all_it_started(tmp_path, script, grace, status):
    before = set(psutil.Process().children())
    with child_process(["sh", "-c", script], log=tmp_path / "log", grace=grace) as child:
        sleeper = grandchild(tmp_path / "log")
    assert child.returncode == status
    wait_until_gone([sleeper])
    assert set(psutil.Process().children()) <= before


def test_the_child_outlives_the_thread_that_started_it(tmp_path):
    started = []
    with ExitStack() as stack:
        context = child_process(["sleep", "60"], log=tmp_path / "log", grace=1)
        thread = threading.Thread(target=lambda: started.append(stack.enter_context(context)))
        thread.start()
        thread.join()
        # To the kernel, which would send the signal, a thread ends a moment after it is joined.
        threads = psutil.Process().threads
        until(lambda: thread.native_id not in [each.id for each in threads()], "the thread to end")
        started[0].send_signal(signal.SIGVTALRM)
        assert started[0].wait(60) == -signal.SIGVTALRM


@pytest.mark.slow
@pytest.mark.parametrize(("script", "grace"), [(POLITE, "20"), (STUBBORN, "0.3")])
def test_nothing_outlives_a_parent_that_gets_sigkill(tmp_path, script, grace):
    log, scratch = tmp_path / "log", tmp_path / "scratch folder"
    (scratch / "inner").mkdir(parents=True)
    argv = [sys.executable, "-c", PARENT, script, grace, log, scratch]
    with subprocess.Popen(argv, start_new_session=True) as parent:
        grandchild(log)
        family = psutil.Process(parent.pid).children(recursive=True)
        os.killpg(parent.pid, signal.SIGKILL)
    assert len(family) == 3
    wait_until_gone(family)
    assert not scratch.exists()
    assert ("drained" in log.read_text()) == (script == POLITE)


def test_a_missing_program_is_named(tmp_path):
    context = child_process(["no-such-program"], log=tmp_path / "log", grace=1)
    with pytest.raises(EvalmillError, match="cannot start no-such-program"), context:
        pass
