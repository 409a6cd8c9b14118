"""`evalmill grade --select` on ten samples of each HumanEval problem: its scores, and its time.

    python perf/selection.py DATA [--sandbox local] [--raw] [--row agreement]

DATA holds HumanEvalPlus.jsonl.gz and samples/. Every row starts with an empty cache.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = {
    "none": (),
    "agreement": ("agreement",),
    "base-tests": ("base-tests",),
    "both": ("agreement", "base-tests"),
}


def cpu_seconds() -> float:
    """Of the children that have ended. A container's processes are not among them."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def grade(data: Path, samples: Path, sandbox: str, selectors: tuple[str, ...]) -> str:
    command = [sys.executable, "-m", "evalmill_cli", "grade", str(samples), "--json"]
    command += ["--sandbox", sandbox, *(f"--select={name}" for name in selectors)]
    with tempfile.TemporaryDirectory() as cache:
        paths = {
            "EVALMILL_CACHE": cache,
            "HUMANEVAL_OVERRIDE_PATH": f"{data}/HumanEvalPlus.jsonl.gz",
        }
        began, cpu = time.monotonic(), cpu_seconds()
        printed = subprocess.check_output(command, env=os.environ | paths)
        times = f"{time.monotonic() - began:.0f} s | {cpu_seconds() - cpu:.0f} s"
    [cell] = json.loads(printed)["cells"]
    figures = {"one sample": cell["baseline"]}
    if selection := cell.get("selection"):
        figures |= {name: each["selected"] for name, each in selection["selectors"].items()}
        figures["ceiling"] = selection["ceiling"]
    scores = (f"{name} {each['plus']['pass@1']['mean']:.3f}" for name, each in figures.items())
    return f"{times} | {', '.join(scores)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sandbox", choices=["docker", "local"], default="local")
    parser.add_argument("--raw", action="store_true", help="the replies as the model wrote them")
    parser.add_argument("--row", choices=ROWS, action="append")
    options = parser.parse_args()
    samples = options.data / f"samples/humaneval-qwen2.5-1.5b{'.raw' * options.raw}.jsonl"
    print("| --select | Time | CPU | Plus pass@1 |\n|---|--:|--:|---|")
    for row in options.row or ROWS:
        print(f"| {row} | {grade(options.data, samples, options.sandbox, ROWS[row])} |", flush=True)


if __name__ == "__main__":
    main()
