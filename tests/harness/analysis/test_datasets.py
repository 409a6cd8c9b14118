import pytest

from evalmill.sweepfile import write_sweep
from evalmill.sweepfile.records import SweepInfo
from tests.support.in_process import evalmill
from tests.support.made_checkpoints import read_leaderboard
from tests.support.made_sweeps import make_info, make_results

COMPLETE, INSTRUCT = ({"benchmark_options": {"split": each}} for each in ("complete", "instruct"))
OWN = {"benchmark_digest": "0" * 64}
ORIGINAL = {"benchmark": "humaneval", "tiers": ("plus",)}


def file(path, fields):
    """One with no hash was imported."""
    fields = {"benchmark_digest": "", "row": path.stem} | fields
    results = make_results(["P"] * 10, attempts=1, **fields)
    origin = "sweep" if fields["benchmark_digest"] else "imported"
    info = SweepInfo(**vars(make_info()) | {"origin": origin})
    write_sweep(path, info, [results.cell], [(1, run) for run in results.all_runs()])
    return path


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (COMPLETE, INSTRUCT, False),
        (OWN, INSTRUCT, False),
        (OWN, COMPLETE, True),
        ({}, INSTRUCT, True),
        (OWN | {"benchmark": "humaneval+"}, ORIGINAL, False),
        (ORIGINAL | {"benchmark": "humaneval+"}, ORIGINAL, False),
        (OWN | {"benchmark": "HumanEvalPlus"}, {"benchmark": "humaneval+"}, True),
    ],
)
def test_without_hashes_the_gate_and_the_table_go_by_what_is_known(tmp_path, one, other, alike):
    files = [file(tmp_path / "a.db", one), file(tmp_path / "b.db", other)]
    shown = evalmill("compare", *files, "--fail-if-worse", status=0 if alike else 3)
    assert ("The dataset differs" in shown.words) != alike
    board = read_leaderboard(files)
    assert len(board.columns) == (1 if alike else 2)
    assert any("is unknown" in each for each in board.cautions) == alike


def test_a_file_that_does_not_say_its_split_does_not_join_two(tmp_path):
    files = [file(tmp_path / f"{n}.db", each) for n, each in enumerate([{}, COMPLETE, INSTRUCT])]
    assert [len(column.cells) for column in read_leaderboard(files).columns] == [2, 1]
