"""Writing the page of several files."""

import io
from dataclasses import replace

import pytest

from evalmill.errors import EvalmillError
from evalmill.report.page import write_page
from evalmill.sweepfile import SweepReader, write_sweep
from tests.support.in_process import evalmill
from tests.support.made_sweeps import make_info
from tests.support.made_training import checkpoint, save_each


@pytest.fixture
def files(tmp_path):
    tables = [["P w", "w w"], ["P P", "w P"], ["P", "w"]]
    return save_each(tmp_path, *(checkpoint(f"s{n}", n, {"a": t}) for n, t in enumerate(tables)))


def test_one_file_is_open_at_a_time(files, monkeypatch):
    events = []
    for name, change in (("__enter__", 1), ("__exit__", -1)):
        real = getattr(SweepReader, name)
        monkeypatch.setattr(
            SweepReader, name, lambda *a, r=real, c=change: events.append(c) or r(*a)
        )
    write_page({path: path.name for path in files}, io.BytesIO())
    assert len(events) >= 6
    assert events == [1, -1] * (len(events) // 2)


def test_a_file_that_lacks_the_samples_is_named_and_no_page_is_left(files, tmp_path):
    done = evalmill("report", *files, "--k", 2, "--html", tmp_path / "a.html", status=2)
    assert "2.db: pass@2 cannot be estimated" in " ".join(done.stderr.split())
    assert not (tmp_path / "a.html").exists()


def test_another_sweeps_traces_never_stand_under_a_files_figures(files):
    class Replacing(io.BytesIO):
        def write(self, data):
            if b"<!doctype" in data:
                files[1].unlink()
                (results,) = checkpoint("s1", 1, {"a": ["w w", "w w"]})
                info = replace(make_info(), created="2027-01-01T00:00:00Z")
                write_sweep(files[1], info, [results.cell], [(1, r) for r in results.all_runs()])
            return super().write(data)

    with pytest.raises(EvalmillError, match=r"1\.db changed while it was being read"):
        write_page({path: path.name for path in files}, Replacing())
