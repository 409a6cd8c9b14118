"""`evalmill grade` with the Docker sandbox against EvalPlus 0.3.1, on the same cores and files.

    python perf/grading.py DATA --work FOLDER [--side evalmill] [--row light]

DATA holds the two datasets and samples/. Each result is kept in FOLDER/results.json, so sides and
rows can be measured at different times. docs/measurements.md has the method.
"""

import argparse
import gzip
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grading_meter import Measure, busy_processes, measure
from jail import jail

HEAVY = {
    f"HumanEval/{n}" for n in (1, 15, 24, 32, 36, 39, 55, 60, 76, 94, 96, 103, 123, 139, 147, 160)
}
HUMANEVAL_SAMPLES = "samples/humaneval-qwen2.5-1.5b.jsonl"
MBPP_SAMPLES = "samples/mbpp-deepseek-6.7b-tuned.jsonl"


@dataclass(frozen=True)
class Row:
    title: str
    speedup: int
    memory_target: bool = False


ROWS = {
    "humaneval": Row("HumanEval+, 1,640 samples", 3, memory_target=True),
    "again": Row("The same file again", 20),
    "light": Row("Without the 16 heavy problems, 1,480 samples", 8),
    "mbpp": Row("MBPP+, 378 samples", 4, memory_target=True),
    "cold": Row("One sample, nothing cached", 10),
}
LOAD = "load"


class Bench:
    def __init__(self, data: Path, work: Path, jobs: int) -> None:
        self._data, self._work, self._jobs = data.resolve(), work.resolve(), jobs
        self._warmed: set[str] = set()
        self._work.mkdir(parents=True, exist_ok=True)
        samples = (data / HUMANEVAL_SAMPLES).read_text().splitlines(keepends=True)
        self._write("humaneval.jsonl", samples)
        self._write("light.jsonl", _light(samples))
        self._write("cold.jsonl", samples[:1])
        shutil.copyfile(data / MBPP_SAMPLES, self._work / "mbpp.jsonl")
        # EvalPlus refuses a file that lacks any problem of its dataset.
        with gzip.open(data / "HumanEvalPlus.jsonl.gz", "rt") as problems:
            self._write("light-problems.jsonl", _light(list(problems)))

    def evalmill(self, row: str) -> dict[str, Any]:
        name = "humaneval" if row in ("again", LOAD) else row
        cache = self._work / ("evalmill-cold" if row == "cold" else "evalmill-cache")
        verdicts = self._work / f"{row}-verdicts.jsonl"
        command = [sys.executable, "-m", "evalmill_cli", "grade", f"{self._work}/{name}.jsonl"]
        command += ["--benchmark", "mbpp+" if row == "mbpp" else "humaneval+", "--as-is"]
        command += ["--sandbox", "docker", "--jobs", str(self._jobs), "--verdicts", str(verdicts)]
        environment = self._environment(EVALMILL_CACHE=str(cache))

        def run() -> Measure:
            verdicts.unlink(missing_ok=True)
            return measure(command, environment)

        # Leaves the image, the bytecode and the reference outputs ready.
        if row == "again" or name not in self._warmed:
            run()
            self._warmed.add(name)
        if row == "cold":
            shutil.rmtree(cache)
        elif row != "again":
            for path in cache.iterdir():
                if path.name.startswith(("verdicts", "grading-costs")):
                    path.unlink()
        with busy_processes(4 if row == LOAD else 0):
            result = run()
        lines = map(json.loads, verdicts.read_text().splitlines())
        return vars(result) | {"verdicts": [f"{v['base']:d} {v['kind']}" for v in lines]}

    def evalplus(self, row: str) -> dict[str, Any]:
        cache = self._work / "evalplus-cache"
        dataset = "mbpp" if row == "mbpp" else "humaneval"
        environment = self._environment(XDG_CACHE_HOME=str(cache))
        if row == "light":
            environment["HUMANEVAL_OVERRIDE_PATH"] = str(self._work / "light-problems.jsonl")

        def run(name: str) -> Measure:
            (self._work / f"{name}_eval_results.json").unlink(missing_ok=True)
            command = jail(self._work, self._data)
            command += [sys.executable, "-m", "evalplus.evaluate", "--dataset", dataset]
            command += ["--samples", f"{self._work}/{name}.jsonl", "--parallel", str(self._jobs)]
            # Given one sample, it computes every reference output, runs the sample, and refuses.
            refusal = "Missing problems in samples" if name == "cold" else None
            return measure(command, environment, result_mark="extra tests", refusal=refusal)

        if row == "cold":
            warm = [sys.executable, "-c", "import evalplus.evaluate"]
            measure(warm, environment)
            shutil.rmtree(cache, ignore_errors=True)
        else:
            run("cold")
        return vars(run(row))

    def _environment(self, **more: str) -> dict[str, str]:
        environment = os.environ | more | {"PYTHONUNBUFFERED": "1"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment["HUMANEVAL_OVERRIDE_PATH"] = str(self._data / "HumanEvalPlus.jsonl.gz")
        environment["MBPP_OVERRIDE_PATH"] = str(self._data / "MbppPlus.jsonl.gz")
        return environment

    def _write(self, name: str, lines: list[str]) -> None:
        (self._work / name).write_text("".join(lines))


def _light(lines: list[str]) -> list[str]:
    return [line for line in lines if json.loads(line)["task_id"] not in HEAVY]


def table(results: dict[str, dict[str, Any]]) -> str:
    lines = [
        "| Work | EvalPlus | evalmill | Times faster | Share of the memory | Target |",
        "|---|---|---|---|---|---|",
    ]
    for name, row in ROWS.items():
        ours = results.get(f"evalmill {name}")
        theirs = results.get(f"evalplus {'humaneval' if name == 'again' else name}")
        faster = share = ""
        target = f"{row.speedup}×" + (", a third" if row.memory_target else "")
        if ours and theirs:
            speedup = theirs["seconds"] / ours["seconds"]
            memory = ours["peak_mb"] / theirs["peak_mb"]
            faster = f"{speedup:.1f} ({theirs['result_seconds'] / ours['seconds']:.1f})"
            share = f"{memory:.0%}"
            met = speedup >= row.speedup and (memory <= 1 / 3 or not row.memory_target)
            target += ": met" if met else ": missed"
        cells = (row.title, _figures(theirs), _figures(ours), faster, share, target)
        lines.append(f"| {' | '.join(cells)} |")
    quiet, loaded = results.get("evalmill humaneval"), results.get(f"evalmill {LOAD}")
    if quiet and loaded:
        pairs = zip(quiet["verdicts"], loaded["verdicts"], strict=True)
        changed = [number for number, (one, other) in enumerate(pairs, 1) if one != other]
        lines.append(
            f"\nWith four busy processes beside it, {len(changed)} of {len(quiet['verdicts']):,} "
            f"verdicts changed, in {loaded['seconds']:.0f} s."
            + (f" Their lines: {changed}." if changed else "")
        )
    return "\n".join(lines)


def _figures(result: dict[str, Any] | None) -> str:
    if result is None:
        return "not measured"
    early = result["seconds"] - result["result_seconds"] > 0.5
    printed = f" ({result['result_seconds']:.1f} s)" if early else ""
    return f"{result['seconds']:.1f} s{printed}, {result['peak_mb']:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="caches and results; about 2 GB")
    parser.add_argument("--side", choices=["evalmill", "evalplus"], action="append")
    parser.add_argument("--row", choices=[*ROWS, LOAD], action="append")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--table", action="store_true", help="only print what was measured")
    options = parser.parse_args()
    bench = Bench(options.data, options.work, options.jobs)
    path = options.work / "results.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    for side in [] if options.table else options.side or ["evalmill", "evalplus"]:
        for row in options.row or [*ROWS, LOAD]:
            if side == "evalmill" or row not in ("again", LOAD):
                result = results[f"{side} {row}"] = getattr(bench, side)(row)
                path.write_text(json.dumps(results))
                print(f"{side} {row}: {_figures(result)}", file=sys.stderr)
    print(table(results))


if __name__ == "__main__":
    main()
