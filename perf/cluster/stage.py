"""What every measure needs: the workload as a sweep, a cluster, and a check of the result."""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from perf.cluster.replay import DATASET, SLOTS, light_problems, replaying
from tests.support.cluster import Cluster, evalmill


class Stage:
    """Reference outputs and bytecode are kept between measures. Verdicts never are."""

    def __init__(self, data: Path, work: Path, sandbox: str, problems: int | None = None) -> None:
        self.data, self.work, self.sandbox = data.resolve(), work.resolve(), sandbox
        self.problems = light_problems(self.data)[:problems]
        self._cache = self.work / "cache"
        self._warm = False
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["EVALMILL_CACHE"] = str(self._cache)
        os.environ["HUMANEVAL_OVERRIDE_PATH"] = str(self.data / DATASET)

    def folder(self, name: str) -> Path:
        shutil.rmtree(folder := self.work / name, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def sweep(
        self,
        folder: Path,
        url: str,
        samples: int,
        grading: str = "",
        model: str = "",
        problems: int | None = None,
    ) -> Path:
        ids = json.dumps([problem["task_id"] for problem in self.problems[:problems]])
        (path := folder / "sweep.toml").write_text(
            f'benchmark = "humaneval+"\nproblems = {ids}\nsamples = {samples}\n'
            f'[model]\nname = "scripted"\nurl = "{url}"\ntemperature = 0.8\n{model}\n'
            f"[grading]\n{grading}\n"
        )
        return path

    def warm_up(self) -> None:
        """Ten samples are all the replies, and so reach every reference output that is needed."""
        if not self._warm:
            self.run_here("warm-up", samples=10, reply_seconds=0, grading="task_seconds = 1")
            self._warm = True
        for path in self._cache.glob("verdicts*"):
            path.unlink()

    def run_here(
        self, name: str, samples: int, reply_seconds: float, grading: str = ""
    ) -> dict[str, float]:
        """The whole of `evalmill run`: its Redis, worker and containers start and end within."""
        folder = self.folder(name)
        with replaying(self.data, reply_seconds) as server:
            sweep, out = self.sweep(folder, server.url, samples, grading), folder / "sweep.db"
            began = time.monotonic()
            ended = evalmill("run", sweep, "--out", out, "--sandbox", self.sandbox, timeout=1800)
            seconds = time.monotonic() - began
        if ended.returncode:
            raise SystemExit(f"evalmill run failed:\n{ended.stderr}")
        runs = samples * len(self.problems)
        return {"runs": runs, "seconds": seconds, "passed": passes(out, runs)}

    @contextmanager
    def cluster(self, name: str, url: str) -> Iterator[Cluster]:
        """A Redis, a scheduler and one worker, with default settings."""
        self.warm_up()
        with Cluster(self.folder(name), lease=10, sandbox=self.sandbox) as cluster:
            cluster.register(url, max_concurrent=SLOTS)
            yield cluster.start()


def passes(sweep_file: Path, runs: int) -> int:
    """How many pass the plus tests. Stops unless all the runs are there, and no two are alike."""
    programs, count, passed = set(), 0, 0
    with closing(sqlite3.connect(f"{sweep_file.as_uri()}?mode=ro", uri=True)) as db:
        for problem, code, plus in db.execute("SELECT problem, code, plus FROM attempts"):
            count, passed = count + 1, passed + plus
            program = hash((problem, code))
            if code.strip() and (program in programs or '"replay ' not in code):
                raise SystemExit(f"A program for {problem} is not distinct:\n{code}")
            programs.add(program)
    if count != runs:
        raise SystemExit(f"{sweep_file} has {count:,} attempts, not {runs:,}.")
    return passed
