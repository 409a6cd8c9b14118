import pytest

from evalmill.analysis import report
from evalmill.errors import InputError
from evalmill.sweepfile.results_copy import copy_results
from tests.release.stored import sweep_file
from tests.support.made_sweeps import make_results, random_table, save


@pytest.mark.parametrize("name", ["finished", "half-done"])
def test_a_file_of_format_1_reports_the_same_from_its_copy(name, tmp_path):
    path = sweep_file(name, tmp_path).rename(tmp_path / "a ?#.db")
    copy_results(path, tmp_path / "copy")
    assert report(tmp_path / "copy") == report(path)


def test_a_file_that_is_cut_short_or_gone_is_named(tmp_path):
    path = save(tmp_path / "a.db", make_results(random_table(20, 8)))
    path.write_bytes(path.read_bytes()[:50_000])
    for each in (path, tmp_path / "gone.db"):
        with pytest.raises(InputError, match=f"Cannot read the sweep file {each}"):
            copy_results(each, tmp_path / f"copy of {each.name}")
    assert not (tmp_path / "gone.db").exists()
