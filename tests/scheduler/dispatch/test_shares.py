from hypothesis import given
from hypothesis import strategies as st

from evalmill_scheduler.dispatch.dispatcher import fair_shares, lane_shares
from evalmill_scheduler.dispatch.lanes import Lane


@given(st.integers(0, 500), st.lists(st.integers(0, 200), max_size=8))
def test_all_is_shared_out_and_nobody_who_wants_more_is_behind(total, wanted):
    shares = fair_shares(total, dict(enumerate(wanted)))
    assert sum(shares.values()) == min(total, sum(wanted))
    for key, share in shares.items():
        assert share == wanted[key] or max(shares.values()) - 1 <= share < wanted[key]


def test_a_sweep_with_more_servers_gets_no_more_room():
    one, two, other = Lane("a", "x", []), Lane("a", "y", []), Lane("b", "x", [])
    assert lane_shares(100, dict.fromkeys([one, two, other], 99)) == {one: 25, two: 25, other: 50}
