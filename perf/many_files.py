"""The time of `report` on a training run's files: `python -m perf.many_files --work DIR`."""

import argparse
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.support.made_sweeps import make_results, save

BENCHMARKS = {"first": 200, "second": 400}
SAMPLES = 5


def write_checkpoint(path, step, reply):
    rng, cells = random.Random(step), []
    for number, (name, size) in enumerate(BENCHMARKS.items(), 1):
        shared = random.Random(name)
        chances = [shared.betavariate(0.4, 0.4) * (1 - 500 / (step + 1000)) for _ in range(size)]
        table = [" ".join("wP"[rng.random() < p] for _ in range(SAMPLES)) for p in chances]
        names = {"label": name, "benchmark": name, "benchmark_digest": name, "row": f"step-{step}"}
        cells.append(make_results(table, attempts=1, text=reply, id=number, step=step, **names))
    save(path, *cells)


def as_format_1(path):
    with closing(sqlite3.connect(path)) as db:
        for table in ("superseded", "doubts", "reply_details", "signs"):
            db.execute(f"DROP TABLE {table}")
        db.execute("PRAGMA user_version = 1")


def timed(what, files, *flags, cache):
    command = [sys.executable, "-m", "evalmill_cli", "report", *map(str, files), *flags]
    began = time.perf_counter()
    env = {**os.environ, "EVALMILL_CACHE": str(cache)}
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    print(f"{what}: {time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--files", type=int, default=100)
    options = parser.parse_args()
    folder = options.work / "many-files"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    files = [folder / f"step-{500 * n}.db" for n in range(1, options.files + 1)]
    for number, path in enumerate(files, 1):
        write_checkpoint(path, 500 * number, "def f(x):\n" + "    x = x + 1\n" * 70)
    print(f"{len(files)} files, {sum(each.stat().st_size for each in files) / 1e6:,.0f} MB")
    cache = folder / "cache"
    timed("the table", files, cache=cache)
    timed("--json", files, "--json", cache=cache)
    for path in files:
        as_format_1(path)
    timed("format 1, the first time", files, cache=cache)
    timed("format 1, again", files, cache=cache)


if __name__ == "__main__":
    main()
