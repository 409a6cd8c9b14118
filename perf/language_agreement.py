"""Compares evalmill's verdicts in other languages with the published ones and HumanEvalPack's.

    python perf/language_agreement.py DATA multipl-e|humanevalpack [flags for `evalmill grade`]

Every difference is listed. Exits with 1 if a language agrees on under 98% of its programs.
"""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agreement import Outcomes, graded
from other_agreement import rows_of

LEAST_AGREEMENT = 0.98


@dataclass(frozen=True)
class Published:
    """Samples for a file of problems, each with whether it is said to pass."""

    name: str
    problems: Path
    samples: list[tuple[dict[str, Any], bool]]
    flags: tuple[str, ...] = ()


def multipl_e(folder: Path) -> Iterator[Published]:
    rows = [row for path in sorted(folder.glob("*.results.jsonl.gz")) for row in rows_of(path)]
    for language in sorted({row["language"] for row in rows}):
        problems = folder / f"humaneval-{language}.jsonl.gz"
        prompts = {row["name"]: row["prompt"] for row in rows_of(problems)}
        samples = []
        for row in (row for row in rows if row["language"] == language):
            if "generation" in row:
                reply = {"completion": row["generation"].removeprefix(prompts[row["name"]])}
            else:
                reply = {"solution": row["solution"]}
            samples.append(
                ({"task_id": row["name"], **reply}, row.get("passed", row.get("is_solved")))
            )
        yield Published(language, problems, samples)


def humanevalpack(folder: Path) -> Iterator[Published]:
    for problems in sorted(folder.glob("*.jsonl.gz")):
        for key, right in (("canonical_solution", True), ("buggy_solution", False)):
            rows = rows_of(problems)
            samples = [
                ({"task_id": row["task_id"], "solution": row["prompt"] + row[key]}, right)
                for row in rows
            ]
            yield Published(
                f"{problems.name.partition('.')[0]}, {key}", problems, samples, ("--as-is",)
            )


def outcomes(each: Published, flags: Sequence[str]) -> Outcomes:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        print(*(json.dumps(sample) for sample, _ in each.samples), sep="\n", file=file, flush=True)
        return graded(Path(file.name), [f"--benchmark={each.problems}", *each.flags, *flags])


BENCHMARKS = {"multipl-e": multipl_e, "humanevalpack": humanevalpack}


def main(data: str, benchmark: str, *flags: str) -> int:
    print("| Set | Programs | Same verdicts | Pass there | Pass here |\n|---|--:|--:|--:|--:|")
    notes, shares = [], []
    for each in BENCHMARKS[benchmark](Path(data, benchmark)):
        ours = outcomes(each, flags)
        theirs = {sample["task_id"]: passes for sample, passes in each.samples}
        differing = [task for task in theirs if ours[task, 0].plus != theirs[task]]
        same, here = len(theirs) - len(differing), sum(one.plus for one in ours.values())
        shares.append(same / len(theirs))
        cells = f"{len(theirs)} | {same} ({shares[-1]:.1%}) | {sum(theirs.values())} | {here}"
        print(f"| {each.name} | {cells} |", flush=True)
        notes += [f"- {each.name}: {task} {ours[task, 0]}" for task in differing]
    print("\n".join(notes))
    return 0 if shares and min(shares) >= LEAST_AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[2:] and sys.argv[2] in BENCHMARKS else __doc__)
