"""Memory and start time with a made-up benchmark of gigabytes, on a real cluster.

python -m perf.large_benchmark [--gigabytes 2] [--sandbox docker]
"""

import argparse
import base64
import json
import os
import pickle
import random
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

from evalmill.sweepfile import SweepReader
from perf.cluster.meters import cpu_seconds, peak_mb, processes
from tests.support.cluster import EVALMILL, Cluster, kill
from tests.support.kinds_text import contest_row, fenced
from tests.support.scripted_model import ScriptedModel

# The bytes of each private test's input. Every fourth problem also has one of 20 MB.
SIZES = (*[1_000] * 20, *[200_000] * 5, 2_000_000, 5_000_000)
LARGEST = 20_000_000
PROGRAM = "import sys\nprint(sys.stdin.read().count('7'))"
# Commands start from this small process: a peak is inherited, and ours is that of making the file.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=open(sys.argv[1], "w"))
"""


def make_benchmark(path: Path, gigabytes: float) -> int:
    """In LiveCodeBench's format, with its private tests pickled and compressed."""
    chance, count = random.Random(0), 0
    with path.open("w") as file:
        while file.tell() < gigabytes * 1e9:
            sizes = (*SIZES, LARGEST) if count % 4 == 0 else SIZES
            inputs = [chance.randbytes(size // 2).hex() + "\n" for size in sizes]
            row = contest_row(
                f"p{count}", [("77\n", "2\n")], [(x, f"{x.count('7')}\n") for x in inputs]
            )
            packed = zlib.compress(pickle.dumps(row["private_test_cases"]), 1)
            row["private_test_cases"] = base64.b64encode(packed).decode()
            file.write(json.dumps(row) + "\n")
            count += 1
    return count


def command(*words: object, env: dict[str, str], folder: Path) -> dict[str, float]:
    """Its seconds, its CPU seconds, and the peak memory of the largest of its processes."""
    began = time.monotonic()
    argv = [EVALMILL[0], "-c", METER, str(folder / "peak"), *EVALMILL, *map(str, words)]
    ended = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(f"evalmill {words[0]} failed:\n{ended.stderr}")
    cpu, peak = map(float, (folder / "peak").read_text().split())
    return {"seconds": time.monotonic() - began, "cpu": cpu, "mb": peak / 1024}


def check(file: Path, count: int) -> None:
    with SweepReader(file) as reader:
        passed = sum(run.attempts[0].grade.plus for run in reader.runs(reader.cells()[0]))
    if passed != count:
        raise SystemExit(f"{passed} of the {count} right programs passed.")


def show(what: str, **figures: float) -> None:
    print(what, *(f"{name}={value:,.1f}" for name, value in figures.items()), flush=True)


def on_a_cluster(folder: Path, toml: Path, url: str, sandbox: str, count: int) -> None:
    with Cluster(folder, lease=10, sandbox=sandbox) as cluster:
        cluster.register(url)
        cluster.env["EVALMILL_CACHE"] = str(folder / "scheduler-cache")
        cluster.start(0).start_worker(env={"EVALMILL_CACHE": str(folder / "worker-cache")})
        show("first submit", **command("submit", toml, env=cluster.env, folder=folder))
        began, (sweep,) = time.monotonic(), cluster.client.sweeps()
        check(file := cluster.finish(sweep.id, seconds=3600), count)
        show("the sweep", seconds=time.monotonic() - began, file_mb=file.stat().st_size / 2**20)
        show("peak MB", **{name: peak_mb(each) for name, each in processes(cluster).items()})
        show("Redis", input_mb=cluster.store.info("stats")["total_net_input_bytes"] / 2**20)
        kill(cluster.scheduler)
        began = time.monotonic()
        cluster.start_scheduler()
        seconds, cpu = time.monotonic() - began, cpu_seconds(processes(cluster)["scheduler"])
        show("the scheduler's second start", seconds=seconds, cpu=cpu)
        show("second submit", **command("submit", toml, env=cluster.env, folder=folder))


def on_one_machine(
    folder: Path, toml: Path, model: ScriptedModel, sandbox: str, count: int
) -> None:
    env = {"EVALMILL_CACHE": str(folder / "own-cache"), "EVALMILL_SANDBOX": sandbox}
    (small := folder / "small.toml").write_text(toml.read_text().replace("large.jsonl", "starter"))
    for name, sweep in (("first", toml), ("second", toml), ("starter", small)):
        model.requests.clear()
        began, out = time.time(), folder / f"{name}.db"
        figures = command("run", sweep, "--out", out, env=env, folder=folder)
        show(f"{name} run", **figures, first_request=model.requests[0].time - began)
    for name in ("first", "second"):
        check(folder / f"{name}.db", count)
    show("run --dry-run", **command("run", toml, "--dry-run", env=env, folder=folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--sandbox", default="docker")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ScriptedModel(fenced(PROGRAM)) as model:
        folder = Path(name)
        count = make_benchmark(folder / "large.jsonl", given.gigabytes)
        show("made", problems=count, mb=(folder / "large.jsonl").stat().st_size / 2**20)
        toml = folder / "large.toml"
        toml.write_text(
            f'benchmark = "large.jsonl"\n[model]\nname = "scripted"\nurl = "{model.url}"'
        )
        on_a_cluster(folder, toml, model.url, given.sandbox, count)
        on_one_machine(folder, toml, model, given.sandbox, count)


if __name__ == "__main__":
    main()
