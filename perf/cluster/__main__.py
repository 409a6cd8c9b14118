"""The cluster's speed and scale, against a scripted server that replays published replies.

    python -m perf.cluster DATA --work FOLDER [MEASURE...]

DATA holds HumanEvalPlus.jsonl.gz and samples/. Each result is kept in FOLDER/results.json, so the
measures can be taken one at a time. With none named, it only prints the tables.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from perf.cluster import measures, rivals
from perf.cluster.crowd import crowd
from perf.cluster.stage import Stage
from perf.cluster.tables import Result, tables

MEASURES = (
    "busy",
    "inspect",
    "inspect-local",
    "compose",
    "evalplus",
    "small",
    "large",
    "million",
    "crowd",
)


def steps(stage: Stage, options: argparse.Namespace) -> dict[str, Callable[[], Result]]:
    """What each chosen measure takes, by the name that its result is kept under."""
    ours = {"ours": partial(rivals.ours, stage)}
    parts = {
        "busy": {"busy": partial(measures.busy, stage, samples=20)},
        "inspect": ours
        | {"inspect": partial(rivals.inspect, stage, options.inspect, options.image)},
        "inspect-local": ours
        | {"inspect-local": partial(rivals.inspect_local, stage, options.inspect)},
        "compose": ours | {"compose": partial(rivals.compose, stage, options.image)},
        "evalplus": ours | {"evalplus": partial(rivals.evalplus, stage)},
        "small": {"small": partial(measures.scale, stage, 10_000)},
        "large": {"large": partial(measures.scale, stage, 100_000)},
        "million": {"million": partial(measures.million, stage, 1_000_000)},
        "crowd": {f"crowd {count}": partial(crowd, stage, count) for count in options.workers},
    }
    return {name: step for measure in options.measure for name, step in parts[measure].items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", nargs="*", help=", ".join(MEASURES))
    parser.add_argument("--work", type=Path, required=True, help="about 2 GB")
    parser.add_argument("--sandbox", choices=["docker", "local"], default="docker")
    parser.add_argument("--inspect", type=Path, help="the `inspect` program, for that measure")
    parser.add_argument("--image", help="a local image with python3, for inspect and compose")
    parser.add_argument("--workers", type=int, nargs="+", default=[4, 16, 32], help="for crowd")
    options = parser.parse_intermixed_args()
    if unknown := set(options.measure) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}: choose from {', '.join(MEASURES)}")
    if {"inspect", "inspect-local"} & set(options.measure) and not options.inspect:
        parser.error("the inspect measures need --inspect")
    if {"inspect", "compose"} & set(options.measure) and not options.image:
        parser.error("the inspect and compose measures need --image")
    options.inspect = options.inspect and options.inspect.absolute()
    stage = Stage(options.data, options.work, options.sandbox)
    path = stage.work / "results.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    for name, step in steps(stage, options).items():
        results[name] = step()
        path.write_text(json.dumps(results, indent=1))
        print(name, results[name], file=sys.stderr, flush=True)
    print(tables(results))


if __name__ == "__main__":
    main()
