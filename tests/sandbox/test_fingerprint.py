"""Sandboxes count as the same only if a program can import the same things in them."""

import hashlib
import json
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from evalmill_sandbox import Sandbox, SandboxError, pool, runner
from evalmill_sandbox.boxes import box
from evalmill_sandbox.boxes.local import UnsafeLauncher
from evalmill_sandbox.environments import ENVIRONMENTS
from evalmill_sandbox.job import Job
from tests.sandbox.boxes import value

pytestmark = [pytest.mark.asyncio, pytest.mark.slow]

INSTALLED = "from evalmill_sandbox.runner.supervisor import _versions\ndef f(): return _versions()"


@asynccontextmanager
async def opened(packages):
    class Launcher(UnsafeLauncher):
        def launch(self, memory_mb, tree):
            launch = super().launch(memory_mb, tree)
            return replace(launch, setup={**launch.setup, "packages": [str(packages)]})

    sandbox = Sandbox(Launcher(ENVIRONMENTS["python"]), 1)
    try:
        await sandbox.open()
        yield sandbox
    finally:
        await sandbox.close()


async def fingerprint(packages):
    async with opened(packages) as sandbox:
        return sandbox.fingerprint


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


async def test_a_box_that_starts_after_packages_changed_runs_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_PAUSES", ())
    job, seen = Job("x = 1", fresh=True), []

    async def collect(records):
        seen.extend(records)
        return True

    async with opened(tmp_path) as sandbox:
        # These use up the two boxes that a sandbox opens with.
        await sandbox.run(job, collect)
        await sandbox.run(job, collect)
        assert len(seen) == 2
        (tmp_path / "pandas-2.2.0.dist-info").mkdir()
        with pytest.raises(SandboxError, match="packages changed"):
            await sandbox.run(job, collect)
    assert len(seen) == 2


async def test_under_a_plain_runtime_it_is_the_hash_that_sweep_files_already_hold(tmp_path):
    async with opened(tmp_path) as sandbox:
        packages = await value(sandbox, INSTALLED)
    identity = [runner.VERSION, {"packages": packages, "python": sandbox.python}]
    text = json.dumps(identity, sort_keys=True)
    assert sandbox.fingerprint == hashlib.sha256(text.encode()).hexdigest()[:16]
