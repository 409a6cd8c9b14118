"""Building an environment's folder: once, whole or not at all, and running nobody's code."""

import functools
import json
import os
import socket
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evalmill_sandbox.building import steps
from evalmill_sandbox.building.folders import NLTK_DATA_VERSION, ready_folder
from evalmill_sandbox.building.steps import BuildError
from evalmill_sandbox.building.target import Target
from evalmill_sandbox.environments import RECIPES, pins_in
from tests.sandbox.wheels import offline_wheels, tiny, write_tar, write_wheel
from tests.support.needs import ROOT

pytestmark = pytest.mark.slow
PARTS = ("corpora/stopwords", "sentiment/lexicon")


@pytest.fixture
def wheels(monkeypatch, tmp_path):
    return offline_wheels(monkeypatch, tmp_path)


@pytest.fixture
def channel(monkeypatch, tmp_path):
    """The folder for Linux of a conda channel on loopback."""
    root = tmp_path / "channel"
    (root / "linux-64").mkdir(parents=True)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("EVALMILL_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}")
        yield root / "linux-64"
        server.shutdown()


def build(environment, said=None):
    return ready_folder(environment, Target.here(), ([] if said is None else said).append)


def folders(tmp_path):
    found = (tmp_path / "environments").iterdir()
    return [path.name for path in found if path.is_dir() and path.name != "downloads"]


def test_many_callers_share_one_build_and_a_later_one_needs_no_packages(wheels):
    write_wheel(wheels, "left")
    said = []
    with ThreadPoolExecutor(3) as threads:
        built = set(threads.map(lambda _: build(tiny("left"), said), range(3)))
    assert sum("installing its packages" in line for line in said) == 1
    assert any("Waiting for another build" in line for line in said)
    next(wheels.iterdir()).unlink()
    said.clear()
    assert built == {build(tiny("left"), said)} and not said


def test_a_pin_holds_until_a_requirement_or_its_dependency_rules_it_out(wheels):
    (pinned,) = (pin[8:] for pin in pins_in(RECIPES / "pytest.txt") if pin.startswith("pluggy"))
    for version in ("0.1", pinned, "99"):
        write_wheel(wheels, "pluggy", version)
    write_wheel(wheels, "old", requires=["pluggy<1"])
    for requirement, version in [("pluggy", pinned), ("pluggy>50", "99"), ("old", "0.1")]:
        installed = build(tiny(requirement, packages=("pluggy",))).installed
        assert f"pluggy-{version}.dist-info" in installed


def test_a_package_without_a_wheel_is_refused_and_its_installer_is_not_run(wheels, tmp_path):
    files = {"source-1.0/setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}
    write_tar(wheels / "source-1.0.tar.gz", files)
    write_wheel(wheels, "left", requires=["source"])
    for requirement in ("source", "left"):
        with pytest.raises(BuildError, match=r"source.*from wheels only.*pip wheel"):
            build(tiny(requirement))
    assert not (tmp_path / "ran").exists()


def test_nothing_in_a_wheel_runs_during_the_build(wheels, tmp_path):
    mark = f"import os; open({str(tmp_path / 'ran')!r}, 'w')\n"
    names = ("left.pth", "sitecustomize.py", "compileall.py", "matplotlib/__init__.py")
    files = dict.fromkeys(names, mark) | {"bin/python": f"#!{sys.executable}\n{mark}"}
    write_wheel(wheels, "left", files=files)
    folder = build(tiny("left"))
    assert not (tmp_path / "ran").exists()
    assert (folder.path / "bin/python").is_symlink()
    assert list(folder.path.rglob("left.*.pyc"))


def test_a_failed_build_leaves_nothing_and_the_next_one_works(wheels, tmp_path):
    with pytest.raises(BuildError, match=r"'tiny' could not be built.*left.*Check the names"):
        build(tiny("left"))
    assert folders(tmp_path) == []
    write_wheel(wheels, "left")
    assert build(tiny("left")).installed == ["left-1.0.dist-info"]


def test_a_killed_build_is_done_again(wheels, tmp_path):
    write_wheel(wheels, "left")
    program = (
        "import os\nfrom tests.sandbox.test_building import Target, ready_folder, tiny\n"
        "ready_folder(tiny('left'), Target.here(), lambda s: 'compiling' in s and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 9
    folder = build(tiny("left"))
    assert folders(tmp_path) == [folder.path.name]
    assert list(folder.path.rglob("left.*.pyc"))


def test_an_index_that_is_down_is_named(wheels, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{address}/simple")
        with pytest.raises(BuildError, match=f"{address}.*Check the network"):
            build(tiny("left"))


def test_a_cache_that_cannot_be_written_is_named(wheels, tmp_path):
    (tmp_path / "environments").touch()
    with pytest.raises(BuildError, match="EVALMILL_ENVIRONMENTS names another"):
        build(tiny("left"))


def test_another_user_can_read_it_whatever_the_umask(wheels):
    write_wheel(wheels, "left")
    before = os.umask(0o077)
    try:
        folder = build(tiny("left"))
    finally:
        os.umask(before)
    assert all(path.stat().st_mode & 0o004 for path in [folder.path, *folder.path.rglob("*")])


def test_a_long_step_is_announced_again_until_it_ends(monkeypatch):
    monkeypatch.setattr(steps, "QUIET_SECONDS", 0.01)
    said = []
    with steps.progress(said.append, "Waiting"):
        while len(said) < 3:
            time.sleep(0.01)
    time.sleep(0.1)
    count = len(said)
    time.sleep(0.1)
    assert said[0] == "Waiting." and "s so far" in said[2] and len(said) == count


def test_only_the_named_parts_of_nltks_data_are_kept(wheels, channel):
    write_wheel(wheels, "left")
    name = f"nltk_data-{NLTK_DATA_VERSION}-0.tar.bz2"
    kept = ["corpora/stopwords/english", "sentiment/lexicon/words.txt"]
    others = ["corpora/stopwords_2/english", "corpora/stopwords/../../../escaped"]
    write_tar(channel / name, {f"nltk_data/{path}": "the" for path in kept + others})
    record = {"name": "nltk_data", "version": NLTK_DATA_VERSION, "build": "0", "build_number": 0}
    index = {"packages": {name: record | {"subdir": "linux-64", "depends": []}}}
    (channel / "repodata.json").write_text(json.dumps(index))
    folder = build(tiny("left", nltk_data=PARTS))
    data = folder.path / "nltk_data"
    files = {str(path.relative_to(data)) for path in data.rglob("*") if path.is_file()}
    assert files == {*kept, *(f"{part}.zip" for part in PARTS)}
    assert zipfile.ZipFile(data / "sentiment/lexicon.zip").read("lexicon/words.txt") == b"the"
    assert f"nltk_data-{NLTK_DATA_VERSION}.dist-info" in folder.installed


def test_without_nltks_data_the_build_goes_on_and_every_use_says_so(wheels, channel):
    write_wheel(wheels, "left")
    first, later = [], []
    assert build(tiny("left", nltk_data=PARTS), first).installed == ["left-1.0.dist-info"]
    assert any("Going on without NLTK's data" in line for line in first)
    folder = build(tiny("left", nltk_data=PARTS), later)
    assert len(later) == 1 and f"delete {folder.path}" in later[0]


def test_a_python_that_cannot_be_fetched_is_named(wheels, channel, tmp_path):
    with pytest.raises(BuildError, match=r"comes from conda-forge\. EVALMILL_CONDA_CHANNEL"):
        build(tiny("left", conda=("python ==3.10.22",)))
    assert folders(tmp_path) == []
