"""Compares evalmill's verdicts with those of LiveCodeBench's, BigCodeBench's and APPS's graders.

    python perf/other_agreement.py DATA BENCHMARK [flags for `evalmill grade`]

DATA/BENCHMARK holds the problems, and samples with their published verdicts. Every difference is
listed. Exits with 1 if a set agrees less than its benchmark's target.
"""

import ast
import gzip
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agreement import Outcomes, graded

# By its users' reports, and by the connection errors in the published verdicts.
NEED_THE_INTERNET = {f"BigCodeBench/{n}" for n in (59, 101, 176, 314, 584, 590, 1005, 1012)}


@dataclass(frozen=True)
class Compared:
    """`theirs` has only the samples that count."""

    name: str
    ours: Outcomes
    theirs: dict[tuple[str, int], str]


def unpacked(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()))


def rows_of(path: Path) -> list[Any]:
    return list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))


def livecodebench(folder: Path, flags: Sequence[str]) -> Iterator[Compared]:
    for path in sorted(folder.glob("*.on-these-tests.json")):
        name = path.name.removesuffix(".on-these-tests.json")
        samples, verdicts = folder / f"{name}.eval_all.json.gz", json.loads(path.read_bytes())
        theirs = {
            (row["question_id"], number): verdicts[row["question_id"]][number]
            for row in unpacked(samples)
            for number, code in enumerate(row["code_list"])
            if not re.search(r"\b(threading|_thread)\b", code)
        }
        benchmark = f"--benchmark={folder / 'problems.jsonl.gz'}"
        yield Compared(name, graded(samples, [benchmark, *flags]), theirs)


def bigcodebench(folder: Path, flags: Sequence[str]) -> Iterator[Compared]:
    changed = unpacked(folder / "task-lists.json.gz")["changed_since_v0.1.0_hf"]
    benchmark = f"--benchmark={next(folder.glob('BigCodeBench-*'))}"
    for path in sorted(folder.glob("*.eval_results.json.gz")):
        name = path.name.removesuffix(".eval_results.json.gz")
        theirs = {
            (task, number): sample["status"]
            for task, samples in unpacked(path)["eval"].items()
            for number, sample in enumerate(samples)
            if task not in changed and task not in NEED_THE_INTERNET
        }
        split = f"--option=split={name.rpartition('.')[2]}"
        ours = graded(folder / f"{name}.samples.jsonl.gz", [benchmark, split, "--as-is", *flags])
        yield Compared(name, ours, theirs)


def apps(folder: Path, flags: Sequence[str]) -> Iterator[Compared]:
    for path in sorted(folder.glob("*.jsonl.gz")):
        samples = []
        for row in rows_of(path):
            made = row.get("gen_solutions") or []
            made = ast.literal_eval(made) if isinstance(made, str) else made
            samples += [(str(row["problem_id"]), n, each) for n, each in enumerate(made)]
        if not samples:
            continue
        theirs = {(t, n): "pass" if each["result"] is True else "fail" for t, n, each in samples}
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            for task, _, each in samples:
                print(
                    json.dumps({"task_id": task, "solution": each["code"]}), file=file, flush=True
                )
            ours = graded(Path(file.name), [f"--benchmark={path}", "--as-is", *flags])
        yield Compared(path.name.removesuffix(".jsonl.gz"), ours, theirs)


BENCHMARKS: dict[str, tuple[Callable[[Path, Sequence[str]], Iterator[Compared]], float]] = {
    "livecodebench": (livecodebench, 0.99),
    "bigcodebench": (bigcodebench, 0.98),
    "apps": (apps, 0.98),
}


def main(data: str, benchmark: str, *flags: str) -> int:
    compare, target = BENCHMARKS[benchmark]
    print("| Set | Samples | Compared | Same verdicts | Pass there | Pass here |")
    print("|---|--:|--:|--:|--:|--:|")
    notes, shares = [], []
    for each in compare(Path(data, benchmark), flags):
        ours, theirs = each.ours, each.theirs
        differing = [key for key in theirs if ours[key].plus != (theirs[key] == "pass")]
        same = len(theirs) - len(differing)
        shares.append(same / len(theirs))
        there, here = list(theirs.values()).count("pass"), sum(ours[key].plus for key in theirs)
        cells = (
            f"{len(ours):,} | {len(theirs):,} | {same:,} ({shares[-1]:.1%}) | {there:,} | {here:,}"
        )
        print(f"| `{each.name}` | {cells} |", flush=True)
        notes.append(f"\n{each.name}:")
        notes += [
            f"- {t} sample {n}: {theirs[t, n]} there; here it {ours[t, n]}" for t, n in differing
        ]
    print("\n".join(notes) or f"{data}/{benchmark} has no published verdicts.")
    return 0 if shares and min(shares) >= target else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[2:] and sys.argv[2] in BENCHMARKS else __doc__)
