"""Making a toolchain's folder and image."""

import functools
import hashlib
import http.server
import io
import tarfile
import threading
from dataclasses import replace

import pytest

from evalmill_sandbox import open_sandbox
from evalmill_sandbox.building import debian
from evalmill_sandbox.building.folders import Folder, built_folder, ready_folder
from evalmill_sandbox.building.steps import BuildError, StepFailed
from evalmill_sandbox.building.target import Target
from evalmill_sandbox.environments import ENVIRONMENTS
from evalmill_sandbox.toolchain import Toolchain
from tests.sandbox.boxes import value
from tests.support.needs import need_docker, need_program


def package():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:xz") as archive:
        for name in ("./usr/share/word", "../outside"):
            entry = tarfile.TarInfo(name)
            entry.size = 5
            archive.addfile(entry, io.BytesIO(b"hello"))
    return b"!<arch>\n" + b"data.tar.xz".ljust(60) + data.getvalue()


@pytest.fixture
def environment(tmp_path, monkeypatch):
    (pool := tmp_path / "debian/pool").mkdir(parents=True)
    (pool / "a.deb").write_bytes(data := package())
    (setup := tmp_path / "setup").mkdir()
    (setup / "setup.sh").write_text('cat debian/usr/share/word "$SETUP/more" >made')
    (setup / "more").write_text(" again")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv(
            "EVALMILL_DEBIAN_MIRROR", f"http://127.0.0.1:{server.server_port}/debian/"
        )
        monkeypatch.setenv("EVALMILL_ENVIRONMENTS", str(tmp_path / "environments"))
        pins = (("a.deb", hashlib.sha256(data).hexdigest()),)
        tools = Toolchain((), "", "", debian=pins, setup=setup)
        yield replace(ENVIRONMENTS["python"], name="tiny", toolchain=tools)
        server.shutdown()


def build(environment, **changes):
    changed = replace(environment, toolchain=replace(environment.toolchain, **changes))
    return ready_folder(changed, Target.here(), lambda message: None).path


def test_a_folder_is_built_once_and_again_when_its_setup_changes(environment, tmp_path):
    assert built_folder(environment) is None
    first = build(environment)
    assert (first / "made").read_text() == "hello again" and not (first / "outside").exists()
    assert built_folder(environment) == first == build(environment, run="other")
    (tmp_path / "debian/pool/a.deb").unlink()
    (tmp_path / "setup/more").write_text("!")
    assert (build(environment) / "made").read_text() == "hello!"


@pytest.mark.parametrize(
    ("file", "cause"), [("a.deb", "a.deb is not the pinned one"), ("b.deb", "could not be fetched")]
)
def test_a_package_that_is_not_the_pinned_one_is_refused(environment, file, cause):
    with pytest.raises(BuildError, match=f"{cause}.*EVALMILL_DEBIAN_MIRROR"):
        build(environment, debian=((file, "0" * 64),))


def test_a_setup_that_fails_leaves_no_folder(environment, tmp_path):
    (tmp_path / "setup/setup.sh").write_text("echo no luck >&2; false; echo on")
    with pytest.raises(BuildError, match="'tiny' could not be built: no luck"):
        build(environment)
    assert built_folder(environment) is None


@pytest.mark.parametrize(
    "sources",
    [
        "# deb http://old.example/debian bookworm main\ndeb http://m.example/debian/ trixie main\n",
        "deb http://s.example/debian-security bookworm-security main\n"
        "deb [signed-by=/k] https://d.example/linux/debian bookworm stable\n"
        "deb [arch=amd64] http://m.example/debian bookworm main contrib\n",
        "Types: deb\nURIs: http://m.example/debian\nSuites: forky sid\nComponents: main\n",
    ],
)
def test_the_mirror_is_apts_here_or_in_the_image(sources, monkeypatch):
    monkeypatch.delenv("EVALMILL_DEBIAN_MIRROR", raising=False)
    monkeypatch.setattr(debian, "_own_sources", lambda: "deb http://u.example/ubuntu noble main")
    assert debian.find_mirror(lambda: sources) == "http://m.example/debian"
    with pytest.raises(StepFailed, match="EVALMILL_DEBIAN_MIRROR"):
        debian.find_mirror(str)


@pytest.mark.slow
async def test_the_fingerprint_follows_the_pins_and_the_version(environment, monkeypatch):
    need_program("bwrap")
    fingerprints = []
    for changes in ({}, {"run": "other"}, {"version": 2}, {"debian": (), "setup": None}):
        tools = replace(environment.toolchain, **changes)
        monkeypatch.setitem(ENVIRONMENTS, "tiny", replace(environment, toolchain=tools))
        async with open_sandbox("local", environment="tiny") as sandbox:
            fingerprints.append(sandbox.fingerprint)
    assert fingerprints[0] == fingerprints[1] and len(set(fingerprints)) == 3


@pytest.mark.slow
async def test_a_setup_that_cannot_run_here_runs_in_the_image(environment, monkeypatch):
    need_docker()
    monkeypatch.setattr(Folder, "runs_here", False)
    monkeypatch.setitem(ENVIRONMENTS, "tiny", environment)
    async with open_sandbox("docker", environment="tiny") as sandbox:
        source = "def f(): return open('/opt/environment/made').read()"
        assert await value(sandbox, source, tree=True) == "hello again"
    assert not (built_folder(environment) / "made").exists()
