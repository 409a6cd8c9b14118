"""The parts of published benchmarks that have names: releases, date windows and subsets."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from itertools import accumulate, pairwise

from evalmill.benchmarks.problem import Benchmark, Problem
from evalmill.errors import InputError

# How many problems each of LiveCodeBench's files adds, and the month of its last.
_ADDED = (400, 111, 101, 101, 167, 175)
_LAST_MONTHS = ("2024-03", "2024-05", "2024-08", "2024-10", "2025-01", "2025-04")
_ENDS = (0, *accumulate(_ADDED))
LATEST_RELEASE = f"release_v{len(_ADDED)}"
MBPP_SPLITS = {
    "prompt": range(1, 11),
    "test": range(11, 511),
    "validation": range(511, 601),
    "train": range(601, 975),
}
_HARD = """
13 15 17 19 34 37 82 89 92 93 99 100 101 108 120 123 124 129 139 147 161 162 177 184 187 199 208
211 214 227 239 241 267 273 274 287 302 308 310 313 324 326 341 346 360 367 368 374 399 401 409
417 418 424 443 445 454 458 461 477 486 492 501 502 503 509 511 513 526 528 530 532 553 560 567
574 579 582 583 587 590 592 593 594 618 636 637 654 655 657 678 720 723 752 760 763 765 771 777
785 800 826 845 854 857 865 870 879 897 906 914 915 916 917 928 942 945 952 955 963 964 969 971
985 988 990 998 999 1003 1004 1006 1008 1012 1013 1015 1019 1020 1022 1039 1040 1042 1053 1057
1077 1085 1124 1129 1137
"""


def release_parts(release: str) -> range:
    """The numbers, from 1, of LiveCodeBench's files that make up a release."""
    text = LATEST_RELEASE if release == "release_latest" else release
    if found := re.fullmatch(r"(release_)?v([1-9])(?:_v([1-9]))?", text):
        first, last = 1 if found[1] else int(found[2]), int(found[3] or found[2])
        if first <= last <= len(_ADDED) and not (found[1] and found[3]):
            return range(first, last + 1)
    raise InputError(
        f"LiveCodeBench has no release {release!r}. Give release_v1 to {LATEST_RELEASE} for all "
        "the problems up to then, v6 for only those that it added, or a range such as v4_v5."
    )


def release_size(release: str) -> int:
    return sum(_ADDED[part - 1] for part in release_parts(release))


def of_release(benchmark: Benchmark, release: str) -> Benchmark:
    """Out of one file that holds several releases. Their dates overlap, so only order tells."""
    parts, problems = release_parts(release), benchmark.problems
    first = parts[0] if len(problems) == release_size(release) else 1
    ends = [end - _ENDS[first - 1] for end in _ENDS[first - 1 :]]
    slices = [problems[start:end] for start, end in pairwise(ends) if end <= len(problems)]
    months = tuple(max(map(_date, each))[:7] for each in slices)
    fits = months == _LAST_MONTHS[first - 1 :][: len(months)]
    if not fits or len(problems) not in ends[parts[-1] - first + 1 :]:
        raise InputError(
            f"{release} cannot be found in this copy of LiveCodeBench, which has "
            f"{len(problems):,} problems{'' if fits else ', of other dates or in another order'}. "
            "Use the authors' files as they are, or choose by start_date and end_date."
        )
    chosen = slices[parts[0] - first : parts[-1] - first + 1]
    return replace(benchmark, problems=tuple(problem for each in chosen for problem in each))


def within(benchmark: Benchmark, start: date | None, end: date | None) -> Benchmark:
    """Both bounds are midnights, and inclusive."""
    if start is None and end is None:
        return benchmark
    low, high = str(start or date.min), str(end or date.max)
    dates = sorted(filter(None, map(_date, benchmark.problems))) or ["nothing"]
    what = f"is dated from {start or 'the start'} to {end or 'the end'}"
    what += f" (its dates run from {dates[0][:10]} to {dates[-1][:10]})"
    return _only(benchmark, lambda problem: low <= _date(problem) <= high, what)


def hard(benchmark: Benchmark) -> Benchmark:
    chosen = {f"BigCodeBench/{number}" for number in _HARD.split()}
    return _only(benchmark, lambda problem: problem.task_id in chosen, "is of the hard subset")


def of_mbpp_split(benchmark: Benchmark, split: str) -> Benchmark:
    chosen = set(map(str, MBPP_SPLITS[split]))
    return _only(benchmark, lambda problem: problem.task_id in chosen, f"is of the {split} split")


def _date(problem: Problem) -> str:
    return problem.tags.get("date", "")


def _only(benchmark: Benchmark, keep: Callable[[Problem], bool], what: str) -> Benchmark:
    if problems := tuple(filter(keep, benchmark.problems)):
        return replace(benchmark, problems=problems)
    raise InputError(f"No problem of {benchmark.name} {what}. Change its options.")
