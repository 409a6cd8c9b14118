import pytest
from fastapi import HTTPException

from evalmill.errors import InputError
from evalmill_scheduler.http.naming import meant

NAMES = {
    "base-11aa22bb": "base",
    "baseline-33cc44dd": "baseline",
    "qwen2-5-55ee66ff": "Qwen2.5",
    "twice-77aa88bb": "twice",
    "twice-99cc00dd": "twice",
    "base-11aa22bb-12345678": "base-11aa22bb",
}


@pytest.mark.parametrize("for_good", [False, True])
@pytest.mark.parametrize(
    ("named", "its_id"),
    [
        ("base-11aa22bb", "base-11aa22bb"),
        ("base", "base-11aa22bb"),
        ("Qwen2.5", "qwen2-5-55ee66ff"),
        ("twice-99cc", "twice-99cc00dd"),
    ],
)
def test_an_id_goes_before_a_name_and_a_name_before_the_start_of_an_id(named, its_id, for_good):
    assert meant(named, NAMES, for_good=for_good) == its_id


@pytest.mark.parametrize("named", ["twice", "tw"])
def test_what_fits_several_lists_them(named):
    with pytest.raises(InputError, match=r"fits 2 sweeps.*twice-99cc00dd, twice-77aa88bb\.$"):
        meant(named, NAMES)


def test_a_long_list_of_candidates_is_cut():
    with pytest.raises(InputError, match=r"fits 5,000 sweeps.*: s-4999, .*s-4990, and older ones"):
        meant("s", {f"s-{number}": "s" for number in range(5000)})


@pytest.mark.parametrize("named", ["q", "qwen2-5", "qwen2-5-", "qwen2-5-5", "qwen2-5-55e"])
def test_part_of_a_name_is_not_enough_for_what_cannot_be_undone(named):
    assert meant(named, NAMES) == "qwen2-5-55ee66ff"
    with pytest.raises(InputError, match="If you mean qwen2-5-55ee66ff"):
        meant(named, NAMES, for_good=True)


def test_a_slip_gets_a_hint_and_no_sweep():
    with pytest.raises(HTTPException, match='Did you mean "baseline"'):
        meant("basline", NAMES)
