"""Sandboxes count as the same only if a program can import the same things in them."""

from dataclasses import replace

import pytest

from evalmill_sandbox import Sandbox, runner
from evalmill_sandbox.boxes import box
from evalmill_sandbox.boxes.local import UnsafeLauncher
from evalmill_sandbox.environments import ENVIRONMENTS

pytestmark = [pytest.mark.asyncio, pytest.mark.slow]


async def fingerprint(packages):
    class Launcher(UnsafeLauncher):
        def launch(self, memory_mb):
            launch = super().launch(memory_mb)
            return replace(launch, setup={**launch.setup, "packages": [str(packages)]})

    sandbox = Sandbox(Launcher(ENVIRONMENTS["python"]), 1)
    try:
        await sandbox.open()
        return sandbox.fingerprint
    finally:
        await sandbox.close()


async def test_any_package_but_an_installer_changes_the_fingerprint(tmp_path):
    bare = await fingerprint(tmp_path)
    (tmp_path / "pip-25.0.dist-info").mkdir()
    assert await fingerprint(tmp_path) == bare
    (tmp_path / "pandas-2.2.0.dist-info").mkdir()
    assert await fingerprint(tmp_path) != bare


async def test_the_runners_version_changes_it_and_a_comment_does_not(tmp_path, monkeypatch):
    before, sources = await fingerprint(tmp_path), box._sources()
    monkeypatch.setattr(box, "_sources", lambda: [(n, f"{text}# Why.\n") for n, text in sources])
    assert await fingerprint(tmp_path) == before
    monkeypatch.setattr(runner, "VERSION", runner.VERSION + 1)
    assert await fingerprint(tmp_path) != before
