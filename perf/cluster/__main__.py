"""The cluster's speed and scale, against a scripted server that replays published replies.

    python -m perf.cluster DATA --work FOLDER [MEASURE...]

DATA holds HumanEvalPlus.jsonl.gz and samples/, and for long and burst livecodebench/. Each result
is kept in FOLDER/results.json, so the measures can be taken one at a time. With none named, it
only prints the tables.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from perf.cluster import long_replies, measures, rivals
from perf.cluster.crowd import crowd
from perf.cluster.limit import limit
from perf.cluster.replay import SLOTS
from perf.cluster.stage import Stage
from perf.cluster.tables import Result, tables

MEASURES = (
    "busy",
    "long",
    "burst",
    "inspect",
    "inspect-local",
    "compose",
    "evalplus",
    "small",
    "large",
    "million",
    "crowd",
    "limit",
)


def steps(stage: Stage, options: argparse.Namespace) -> dict[str, Callable[[], Result]]:
    """What each chosen measure takes, by the name that its result is kept under."""
    ours = {"ours": partial(rivals.ours, stage)}
    pace = long_replies.Pace(*options.reply_seconds, options.events, options.writes)
    parts = {
        "busy": {"busy": partial(measures.busy, stage, samples=20)},
        "long": {"long": partial(long_replies.long, stage, options.long_runs, pace)},
        "burst": {"burst": partial(long_replies.burst, stage, options.burst_runs)},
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
        "limit": {f"limit {count}": partial(limit, stage, count) for count in options.limiters},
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
    parser.add_argument(
        "--limiters", type=int, nargs="+", default=[10, 100, 1000], help="for limit"
    )
    parser.add_argument("--problems", type=int, help="use only so many, for a quick trial")
    parser.add_argument("--long-runs", type=int, default=1100, help=f"well over {SLOTS}")
    parser.add_argument("--burst-runs", type=int, default=250, help=f"at most {SLOTS}")
    for_long = parser.add_argument_group("the streams of long")
    for_long.add_argument("--reply-seconds", type=float, nargs=2, default=[5, 60])
    for_long.add_argument("--events", type=float, default=50, help="a second, in each stream")
    for_long.add_argument("--writes", type=float, default=10, help="a second, to each socket")
    options = parser.parse_intermixed_args()
    if unknown := set(options.measure) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}: choose from {', '.join(MEASURES)}")
    if {"inspect", "inspect-local"} & set(options.measure) and not options.inspect:
        parser.error("the inspect measures need --inspect")
    if {"inspect", "compose"} & set(options.measure) and not options.image:
        parser.error("the inspect and compose measures need --image")
    if options.burst_runs > SLOTS:
        parser.error(f"the server has only {SLOTS} slots for --burst-runs")
    options.inspect = options.inspect and options.inspect.absolute()
    stage = Stage(options.data, options.work, options.sandbox, options.problems)
    path = stage.work / "results.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    for name, step in steps(stage, options).items():
        results[name] = step()
        path.write_text(json.dumps(results, indent=1))
        print(name, results[name], file=sys.stderr, flush=True)
    print(tables(results))


if __name__ == "__main__":
    main()
