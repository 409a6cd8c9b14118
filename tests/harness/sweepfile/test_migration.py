import sqlite3
from contextlib import closing

import pytest

from evalmill.sweepfile import SweepReader, write_sweep
from evalmill.sweepfile.schema import FORMAT_VERSION
from evalmill.sweepfile.writer import SweepWriter
from tests.release import stored
from tests.support.made_sweeps import make_info


def layout(path):
    with closing(sqlite3.connect(path)) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        return version, dict(db.execute("SELECT name, sql FROM sqlite_schema"))


def all_rows(path):
    with closing(sqlite3.connect(path)) as db:
        return [line for line in db.iterdump() if line.startswith("INSERT")]


@pytest.fixture(params=["finished", "half-done"])
def old(request, tmp_path):
    path = stored.sweep_file(request.param, tmp_path)
    assert layout(path)[0] == 1
    return path


def test_a_writer_that_only_reads_leaves_the_file_as_it_is(old):
    before, writer = old.read_bytes(), SweepWriter(old)
    assert writer.setup() and writer.totals() and writer.has_replies()
    writer.rest()
    assert old.read_bytes() == before


def test_the_first_write_makes_it_like_a_new_file_and_keeps_every_row(old, tmp_path):
    before, writer = all_rows(old), SweepWriter(old)
    for _ in range(2):
        with writer.transaction():
            pass
    writer.rest()
    write_sweep(tmp_path / "new.db", make_info(), [], [])
    assert layout(old) == layout(tmp_path / "new.db")
    assert (layout(old)[0], all_rows(old)) == (FORMAT_VERSION, before)
    with SweepReader(old) as reader:
        assert any(reader.runs(reader.cells()[0]))


def test_a_first_write_that_fails_migrates_nothing(old):
    before, writer = (layout(old), all_rows(old)), SweepWriter(old)
    with pytest.raises(KeyboardInterrupt), writer.transaction():
        writer.reopen([1])
        raise KeyboardInterrupt
    writer.rest()
    assert (layout(old), all_rows(old)) == before
