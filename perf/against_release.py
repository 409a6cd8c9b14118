"""This tree's speed beside another evalmill's, taking turns on the same machine.

    python -m perf.against_release DATA OTHER/.venv/bin/evalmill --work FOLDER

DATA holds the two datasets and samples/. Each side has its own cache, which keeps reference
outputs between rounds and no verdicts. The sweep's server is scripted, and answers at once.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from perf.cluster.measures import SHORT_LIMITS
from perf.cluster.replay import REPLIES, replaying
from perf.cluster.stage import Stage, passes

MBPP_SAMPLES = "samples/mbpp-deepseek-6.7b-tuned.jsonl"
SAMPLES = 20


def timed(program: Path, cache: Path, *words: object) -> float:
    command = [program, *map(str, words), "--sandbox", "docker"]
    began = time.monotonic()
    ended = subprocess.run(
        command, env=os.environ | {"EVALMILL_CACHE": str(cache)}, capture_output=True, text=True
    )
    if ended.returncode:
        raise SystemExit(f"{program} {words[0]} failed:\n{ended.stderr}")
    return time.monotonic() - began


def one_round(stage: Stage, side: str, program: Path) -> dict[str, tuple[float, int]]:
    """For each measure, its seconds and how many programs passed the plus tests."""
    cache, folder = stage.work / f"cache-{side}", stage.folder("round")
    for path in cache.glob("verdicts*"):
        path.unlink()

    def grade(samples: Path) -> tuple[float, int]:
        verdicts = folder / "verdicts.jsonl"
        seconds = timed(program, cache, "grade", samples, "--verdicts", verdicts)
        return seconds, sum(json.loads(line)["plus"] for line in verdicts.read_text().splitlines())

    found = {
        "`grade`, HumanEval+": grade(stage.work / "light.jsonl"),
        "The same file again": grade(stage.work / "light.jsonl"),
        "`grade`, MBPP+": grade(stage.data / MBPP_SAMPLES),
    }
    with replaying(stage.data, 0) as server:
        sweep, out = stage.sweep(folder, server.url, SAMPLES, SHORT_LIMITS), folder / "sweep.db"
        seconds = timed(program, cache, "run", sweep, "--out", out)
    return found | {"`run`": (seconds, passes(out, SAMPLES * len(stage.problems)))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path, help="the other `evalmill` program")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=6, help="after one that warms up")
    options = parser.parse_args()
    stage = Stage(options.data, options.work, "docker")
    os.environ["MBPP_OVERRIDE_PATH"] = str(stage.data / "MbppPlus.jsonl.gz")
    stage.work.mkdir(parents=True, exist_ok=True)
    light = {problem["task_id"] for problem in stage.problems}
    replies = (stage.data / REPLIES).read_text().splitlines(keepends=True)
    kept = (line for line in replies if json.loads(line)["task_id"] in light)
    (stage.work / "light.jsonl").write_text("".join(kept))

    sides = {"other": options.other.absolute(), "this": Path(sys.executable).with_name("evalmill")}
    results = defaultdict(lambda: defaultdict(list))
    for number in range(options.rounds + 1):
        for side in sorted(sides, reverse=number % 2 == 1):
            found = one_round(stage, side, sides[side])
            print(number, side, found, file=sys.stderr, flush=True)
            for measure, result in found.items() if number else ():
                results[measure][side].append(result)

    print("| | The other | This tree | Passed, other and this |\n|---|---|---|---|")
    for measure, by_side in results.items():
        times, passed = [], []
        for side in sides:
            seconds, counts = zip(*by_side[side], strict=True)
            times.append(f"{median(seconds):.1f} s ({min(seconds):.1f}–{max(seconds):.1f})")
            passed.append("/".join(f"{count:,}" for count in sorted(set(counts))))
        print(f"| {measure} | {' | '.join(times)} | {' and '.join(passed)} |")


if __name__ == "__main__":
    main()
