import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
MODULE, FUNCTION = PROJECT["scripts"]["evalmill"].split(":")
STARTS = {
    "script": f"from {MODULE} import {FUNCTION}; {FUNCTION}()",
    "module": "import runpy; runpy.run_module('evalmill_cli', run_name='__main__')",
}
# Ctrl-C comes as one module is imported, in one of the places where an import can be.
INTERRUPTER = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.{handler})
def plainly(*_):
    signal.raise_signal(signal.SIGINT)
def swallowed():
    try: plainly()
    except BaseException: pass
def in_a_class():
    class Made: field = type("Field", (), dict(__set_name__=plainly))()
def in_a_finalizer():
    type("Lock", (), dict(__del__=plainly))()
    time.sleep(60)
class Finder:
    def find_spec(name, *_):
        if name == {module!r}: {how}()
sys.meta_path.insert(0, Finder)
"""


def interrupted(module, how, *words, start="script", handler="default_int_handler"):
    script = INTERRUPTER.format(module=module, how=how, handler=handler) + STARTS[start]
    command = [sys.executable, "-c", script, *words]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    return ended.returncode, ended.stdout, ended.stderr.strip()


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("how", ["plainly", "swallowed"])
def test_ctrl_c_during_the_first_imports_ends_it_quietly(start, how):
    assert interrupted("typer", how, "--version", start=start) == (130, "", "")


@pytest.mark.parametrize("how", ["plainly", "in_a_class", "in_a_finalizer"])
def test_ctrl_c_during_a_commands_own_imports_ends_it_quietly(how):
    assert interrupted("evalmill.loop.graph", how, "graph") == (130, "", "")


def test_a_background_job_goes_on_ignoring_ctrl_c():
    status, printed, _ = interrupted("typer", "plainly", "--version", handler="SIG_IGN")
    assert (status, printed.split()[0]) == (0, "evalmill")
