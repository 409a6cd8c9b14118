"""How many runs each lane may have in flight: evenly by sweep, then by model server."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

from evalmill_scheduler.lanes import Lane

K = TypeVar("K", bound=Hashable)


def fair_shares(total: int, demands: Mapping[K, int]) -> dict[K, int]:
    """Equal parts, where what a modest demand leaves goes to the others."""
    shares = {}
    for served, key in enumerate(sorted(demands, key=demands.__getitem__)):
        shares[key] = min(demands[key], -(-total // (len(demands) - served)))
        total -= shares[key]
    return shares


def lane_shares(window: int, demands: Mapping[Lane, int]) -> dict[Lane, int]:
    by_sweep: dict[str, dict[Lane, int]] = {}
    for lane, demand in demands.items():
        by_sweep.setdefault(lane.sweep, {})[lane] = demand
    wanted = {sweep: sum(lanes.values()) for sweep, lanes in by_sweep.items()}
    shares: dict[Lane, int] = {}
    for sweep, share in fair_shares(window, wanted).items():
        shares |= fair_shares(share, by_sweep[sweep])
    return shares
