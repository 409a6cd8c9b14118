import asyncio
import os
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy
import psutil
import pytest

import evalmill
from evalmill.notebook.arguments import flags_of, toml_of
from tests.support.cluster import until
from tests.support.made_sweeps import HOSTILE
from tests.support.needs import ROOT, need_program
from tests.support.processes import wait_until_gone
from tests.support.scripted_model import Hang, ScriptedModel, Status
from tests.support.seeded_model import seeded_script, sweep_toml


@pytest.fixture
def model(tmp_path, monkeypatch):
    need_program("bwrap")
    monkeypatch.chdir(tmp_path)
    # As in a Jupyter kernel.
    monkeypatch.setenv("FORCE_COLOR", "1")
    with ScriptedModel(seeded_script(), models="policy") as scripted:
        yield scripted


def flags(model, **more):
    return {"model_url": model.url, "benchmark": "starter", "sandbox": "local", "jobs": 1, **more}


def answering_only(model, count):
    script = model.script
    model.script = lambda request: script(request) if request.number < count else Hang()
    return script


def test_keywords_become_flags_and_no_value_becomes_one():
    given = {"benchmark": ["a", Path("b")], "label": "--new", "step": numpy.int64(0), "new": True}
    given |= {"limit": None, "unsafe_no_sandbox": False, "set": {"model.system": "1"}}
    assert list(flags_of(given)) == [
        *("--benchmark=a", "--benchmark=b", "--label=--new", "--step=0", "--new"),
        '--set=model.system="1"',
    ]


def test_a_dict_becomes_the_same_toml():
    sweep = {"a.b": HOSTILE + '\x7f"\\\n😀', "model": [{"t": [0.1, 1e-9], "on": True, "x": {}}]}
    assert tomllib.loads(toml_of({**sweep, "limit": None})) == sweep


@pytest.mark.parametrize(
    ("sweep", "keywords", "told"),
    [
        (None, {"benchmark": "starter"}, "Name the file"),
        (["a.toml"], {}, "not a list"),
        ({"model": {"agent": print}}, {"out": "a.db"}, "agent holds a builtin"),
        (None, {"out": "a.db", "model": {"name": "a"}}, "not a dict"),
        (None, {"out": "a.db", "dry_run": True}, "--dry-run in a shell"),
    ],
)
def test_what_no_flag_can_say_is_refused(sweep, keywords, told):
    with pytest.raises(evalmill.InputError, match=told):
        evalmill.run(sweep, **keywords)


@pytest.mark.slow
def test_bad_input_raises_with_the_commands_words(model, capsys):
    with pytest.raises(evalmill.InputError, match=r"^No such option.*--sampels.*--samples"):
        evalmill.run(**flags(model, out="a.db", sampels=2))
    with pytest.raises(
        evalmill.InputError, match=r'temprature.*Did you mean "temperature"'
    ) as told:
        evalmill.run({"model": {"temprature": 1}}, **flags(model, out="a.db"))
    assert ".toml" not in str(told.value)
    assert (model.count, list(Path().iterdir()), capsys.readouterr().err) == (0, [], "")


@pytest.mark.slow
async def test_the_manuals_call_runs_inside_a_running_loop(model, capsys):
    page = (ROOT / "docs/notebook.md").read_text()
    example = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1]
    example = example.replace("http://localhost:8000/v1", model.url)
    example = example.replace('["humaneval+", "mbpp+"]', '["starter"], limit=2, sandbox="local"')
    names = {"evalmill": evalmill}
    exec(example, names)
    (row,) = names["sweeps"].scores().itertuples()
    assert (row.label, row.step, row.runs, row.file) == ("step-4000", 4000, 10, "step-4000.db")
    assert row.score == pytest.approx(sum(each.seed % 2 for each in model.requests) / 10)
    assert {each.body["top_p"] for each in model.requests} == {0.9}
    assert capsys.readouterr().out == ""


@pytest.mark.slow
async def test_cancelling_ends_everything_and_the_next_call_goes_on(model, capsys):
    script, before = answering_only(model, 2), set(psutil.Process().children(recursive=True))
    sweep = {"limit": 4, "model": {"name": "policy"}}
    keywords = flags(model, out="a.db", concurrency=1)
    task = asyncio.create_task(evalmill.run_async(sweep, **keywords))
    await asyncio.to_thread(until, lambda: model.count > 2 or task.done())
    started = set(psutil.Process().children(recursive=True)) - before
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert set(psutil.Process().children(recursive=True)) <= before
    wait_until_gone(started)
    assert "Stopped. What is done is kept" in capsys.readouterr().err
    assert not list(Path().glob(".*.toml"))

    model.script = lambda request: Status(400) if request.number == 3 else script(request)
    with pytest.warns(RuntimeWarning, match="a.db: Some runs failed"):
        sweeps = await evalmill.run_async(sweep, **keywords)
    (row,) = sweeps.scores().itertuples()
    assert (row.runs, row.failed_runs, model.count) == (3, 1, 5)
    said = capsys.readouterr().err
    assert "evalmill rerun a.db" in said
    assert "\x1b" not in said


@pytest.mark.slow
def test_a_pause_is_a_warning(model, capsys):
    model.models = "scripted"
    toml = sweep_toml(Path(), model.url, more="[budget]\nattempts = 1")
    with pytest.warns(RuntimeWarning, match="sweep.db: The sweep paused"):
        sweeps = evalmill.run(toml, sandbox="local", concurrency=1, jobs=1, quiet=True)
    assert "It has only" in sweeps.scores().note[0]
    assert capsys.readouterr().err == ""


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_an_interrupt_or_a_dead_kernel(model, ending):
    answering_only(model, 0)
    program = (
        "import evalmill, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"evalmill.run(**{flags(model, out='a.db', limit=1)})"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as kernel:
        until(lambda: model.count or kernel.poll() is not None)
        started = psutil.Process(kernel.pid).children(recursive=True)
        os.kill(kernel.pid, ending)
        said = kernel.stderr.read()
    assert len(started) > 2
    wait_until_gone(started)
    assert (b"KeyboardInterrupt" in said) == (ending == signal.SIGINT)
    assert evalmill.load("a.db").scores().planned_runs[0] == 1
