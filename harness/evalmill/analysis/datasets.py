"""Whether two cells have the same tests for the same ids."""

from pydantic import JsonValue

from evalmill.sweepfile.records import Cell, SweepInfo

# What a sweep takes when it is not told. An imported file may just not say.
_DEFAULT_OPTIONS: dict[str, JsonValue] = {"split": "complete"}


def same_dataset(a_info: SweepInfo, a: Cell, b_info: SweepInfo, b: Cell) -> bool | None:
    """None if their hashes cannot tell, and nothing else speaks against it."""
    # Other graders' hashes have other lengths than ours, or are absent.
    if a.benchmark_digest and len(a.benchmark_digest) == len(b.benchmark_digest):
        return a.benchmark_digest == b.benchmark_digest
    ours, theirs = _options(a_info, a), _options(b_info, b)
    if any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys()):
        return False
    if a.benchmark == b.benchmark:
        return None
    # A sweep may call a benchmark after its file, but `import` has one name for each.
    return False if a.tiers != b.tiers or a_info.origin == b_info.origin == "imported" else None


def _options(info: SweepInfo, cell: Cell) -> dict[str, JsonValue]:
    return ({} if info.origin == "imported" else _DEFAULT_OPTIONS) | cell.benchmark_options
