"""`evalmill grade` in Docker against LiveCodeBench's and BigCodeBench's own graders.

    python perf/other_grading.py DATA BENCHMARK REPOSITORY --work FOLDER [--side peer] [--row all]

REPOSITORY is a clone of the benchmark's. Results are kept in FOLDER, so sides and rows can be
measured at different times; the row `quick` needs `all`. docs/measurements.md has the method.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from grading_meter import measure
from jail import jail
from other_agreement import rows_of, unpacked

from evalmill_sandbox.building.folders import ready_folder
from evalmill_sandbox.building.target import Target
from evalmill_sandbox.environments import ENVIRONMENTS

TARGETS = {"livecodebench": {"all": 1.5, "quick": 5}, "bigcodebench": {"all": 3, "quick": 3}}


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self._name, self._jobs = options.benchmark, options.jobs
        self._work, self._peer = options.work.resolve(), options.repository.resolve()
        self._cache, self._home = self._work / "cache", self._work / "home"
        self._home.mkdir(parents=True, exist_ok=True)
        # Both sides use the one environment that is built there.
        os.environ["EVALMILL_CACHE"] = str(self._cache)
        folder = options.data.resolve() / self._name
        if self._name == "livecodebench":
            self._problems = folder / "problems.jsonl.gz"
            rows = unpacked(folder / "qwen2.5-7b-instruct.eval_all.json.gz")
            kept = ("question_id", "output_list", "code_list")
            self.samples = {row["question_id"]: {key: row[key] for key in kept} for row in rows}
        else:
            self._problems = next(folder.glob("BigCodeBench-*"))
            rows = rows_of(folder / "qwen2.5-coder-7b-instruct.complete.samples.jsonl.gz")
            self.samples = {row["task_id"]: row for row in rows}
        self._file, self._verdicts = self._home / "samples.jsonl", self._home / "verdicts.json"

    def choose(self, left_out: set[str]) -> None:
        chosen = (row for task, row in self.samples.items() if task not in left_out)
        self._file.write_text("".join(json.dumps(row) + "\n" for row in chosen))
        self._verdicts.unlink(missing_ok=True)

    def evalmill(self) -> dict[str, Any]:
        """What the references showed stays cached, as the peer's own command caches it."""
        for path in (*self._cache.glob("verdicts*"), *self._cache.glob("grading-costs*")):
            path.unlink()
        command = [sys.executable, "-m", "evalmill_cli", "grade", str(self._file)]
        command += [f"--benchmark={self._problems}", "--sandbox=docker", f"--jobs={self._jobs}"]
        command += [f"--verdicts={self._verdicts}"] + ["--as-is"] * (self._name == "bigcodebench")
        result = measure(command, dict(os.environ))
        lines = map(json.loads, self._verdicts.read_text().splitlines())
        return vars(result) | {"verdicts": {line["task_id"]: line["kind"] for line in lines}}

    def peer(self) -> dict[str, Any]:
        python, script = Path(sys.executable), Path(__file__).resolve().with_name("peer_grader.py")
        variables = {"PYTHONPATH": str(self._peer), "HOME": str(self._home), "PATH": os.defpath}
        if self._name == "bigcodebench":
            folder = ready_folder(ENVIRONMENTS["bigcodebench"], Target.here(), print).path
            python = folder / "bin/python"
            variables["PATH"] = f"{python.parent}:{os.defpath}"
            variables["NLTK_DATA"] = str(folder / "nltk_data")
        shown = (self._peer, self._problems, script, python.parent.parent)
        command = [
            *jail(self._home, *shown),
            "--chdir",
            str(self._peer),
            python,
            script,
            self._name,
        ]
        command += [self._problems, self._file, self._verdicts, self._jobs]
        result = measure(list(map(str, command)), variables)
        return vars(result) | {"verdicts": json.loads(self._verdicts.read_text())}


def at_the_limit(results: dict[str, Any]) -> set[str]:
    sides = (results[key]["verdicts"] for key in ("evalmill all", "peer all") if key in results)
    return {task for verdicts in sides for task, kind in verdicts.items() if kind == "timeout"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("benchmark", choices=TARGETS)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--side", choices=["evalmill", "peer"], action="append")
    parser.add_argument("--row", choices=["all", "quick"], action="append")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    bench, path = Bench(options), options.work / "results.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    for row in options.row or ["all", "quick"]:
        bench.choose(at_the_limit(results) if row == "quick" else set())
        for side in options.side or ["evalmill", "peer"]:
            results[f"{side} {row}"] = getattr(bench, side)()
            path.write_text(json.dumps(results))
    print("| Row | Programs | Its own grader | evalmill | Times faster | Target |")
    print("|---|--:|--:|--:|--:|--:|")
    for row, target in TARGETS[options.benchmark].items():
        theirs, ours = (results.get(f"{side} {row}") for side in ("peer", "evalmill"))
        both = [each for each in (theirs, ours) if each]
        counts = " and ".join({f"{len(each['verdicts']):,}" for each in both})
        times = " | ".join(f"{each['seconds']:.1f} s" if each else "" for each in (theirs, ours))
        faster = f"{theirs['seconds'] / ours['seconds']:.1f}" if theirs and ours else ""
        print(f"| {row} | {counts} | {times} | {faster} | {target} |")


if __name__ == "__main__":
    main()
