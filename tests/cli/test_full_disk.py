"""Each command that finds no room names the file and the fix, and spoils nothing."""

import json
import random
import resource
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from evalmill.files.room import DiskFull
from evalmill.loop.checkpoint_file import CheckpointFile, read_lines
from evalmill.sweepfile import SweepReader, rows
from evalmill.sweepfile.faults import SweepDiskFull
from evalmill.sweepfile.writer import SweepWriter
from tests.support.in_process import evalmill
from tests.support.made_sweeps import make_results, save

NOISE = random.Random(0).randbytes(30_000).hex()


@contextmanager
def no_room():
    """No file may pass 20 kB, which is also less than the index of SQLite's log needs."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        # Python would keep a .pyc file that the limit has cut short.
        with patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def sweep(tmp_path):
    return save(tmp_path / "a.db", make_results(["P wP"], text=NOISE))


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        *(f"export --format {form} --out" for form in ("csv", "parquet", "livecodebench-results")),
        "report --html",
    ],
)
def test_an_output_is_named_and_the_one_before_is_kept(sweep, tmp_path, command):
    (out := tmp_path / "out").write_text("the one before")
    before, (name, *flags) = contents(tmp_path), command.split()
    with no_room():
        said = evalmill(name, sweep, *flags, out, status=1).stderr
    assert said.startswith(f"error: Cannot write {out}: File too large. Make room")
    assert contents(tmp_path) == before


def test_an_imported_sweep_is_named_and_no_part_of_it_stays(sweep, tmp_path):
    results, out = tmp_path / "results.json", tmp_path / "b.db"
    evalmill("export", sweep, "--format", "evalplus-results", "--out", results)
    before = contents(tmp_path)
    with no_room():
        said = evalmill("import", results, "--out", out, status=1).stderr
    assert f"Cannot write {out}: its disk is full" in said and "Make room" in said
    assert contents(tmp_path) == before


def test_grade_names_the_temporary_folder(tmp_path):
    samples = tmp_path / "samples.jsonl"
    samples.write_text(json.dumps({"task_id": "Starter/0", "solution": NOISE}))
    with no_room():
        said = evalmill("grade", samples, "--benchmark", "starter", status=1).stderr
    assert "Cannot write a temporary file in /" in said and "TMPDIR" in said


@pytest.mark.slow
@pytest.mark.parametrize("command", ["report", "report --json", "export"])
def test_the_standard_output_is_named_once(sweep, command):
    argv = [sys.executable, "-m", "evalmill_cli", *command.split(), sweep]
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = subprocess.run(argv, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    (said,) = done.stderr.splitlines()
    assert said.startswith("error: Cannot write the standard output: No space left on device. Make")
    assert done.returncode == 1


def test_a_sweep_is_still_read_and_is_written_once_there_is_room(sweep):
    def note(text):
        with writer.transaction():
            rows.put_meta(writer.db, "note", text)

    writer = SweepWriter(sweep)
    note("before")
    writer.rest()
    with no_room():
        assert "made-up" in evalmill("report", sweep).stdout
        assert rows.get_meta(writer.db, "note") == "before"
        with pytest.raises(SweepDiskFull, match=f"Cannot write {sweep}: .* Make room"):
            note("lost")
    note("after")
    with no_room(), pytest.raises(SweepDiskFull, match=str(sweep)):
        note(NOISE)
    assert rows.get_meta(writer.db, "note") == "after"
    writer.rest()
    with SweepReader(sweep) as reader:
        assert len(list(reader.runs(reader.cells()[0]))) == 2


def test_a_checkpoint_is_named_and_goes_on(tmp_path):
    file = CheckpointFile(tmp_path / "run.jsonl", identity="run")
    with no_room(), pytest.raises(DiskFull, match=f"Cannot write {file.path}: .* Make room"):
        file.append({"reply": NOISE})
    file.append({"reply": "short"})
    file.close()
    assert [line["reply"] for line in read_lines(file.path)] == ["short"]
