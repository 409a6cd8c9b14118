"""A sweep under faults mixed at random, which must end as an undisturbed one does.

    python -m perf.soak --work FOLDER [--runs 20000] [--seed 0]

The seed fixes the replies, the order of the faults, and how far into the sweep each comes. The
processes are real, so their timing is not fixed. FOLDER keeps the logs. Exits with 1 on a finding.
"""

import argparse
import json
import math
import os
import random
import shutil
import sys
import time
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

from evalmill_scheduler.client import SchedulerUnreachable
from perf.cluster.soak_audit import Audit, expected_runs, questions, samples_for_every_shape
from perf.cluster.soak_faults import WORKER_FLAGS, Faults, Steps
from perf.cluster.soak_model import ATTEMPTS, PROBLEMS, STRATEGIES, SoakScript
from tests.support.cluster import Cluster
from tests.support.scripted_model import ScriptedModel

_WORKERS = 3
_LEASE_SECONDS = 3.0
_STALL_SECONDS = 300
_TICK_SECONDS = 0.2


class Soak:
    def __init__(self, cluster: Cluster, model: ScriptedModel, seed: int) -> None:
        self._cluster, self._model, self._seed = cluster, model, seed
        self.findings: list[str] = []
        self.injected: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()

    def sweep(self, name: str, samples: int, rounds: int, seconds: float) -> Path:
        """Each round has every kind of fault once."""
        cluster, needed = self._cluster, questions(expected_runs(self._seed, samples))
        self.script = self._model.script = SoakScript(self._seed, samples)
        self._id = cluster.client.submit(self._toml(name, samples)).id
        self.script.sweep_file = cluster.data / f"{self._id}.db"
        self._drive(rounds, len(needed), time.monotonic() + seconds)
        self.findings += [f"Asked again after it was recorded: {q}" for q in self.script.wasted]
        self.findings += [f"Asked for nothing: {q}" for q in self.script.asked - needed.keys()]
        if not all(map(self.script.is_recorded, list(needed)[:100])):
            self.findings.append("The watch on repeated requests cannot see recorded replies.")
        return cluster.download(self._id)

    def _toml(self, name: str, samples: int) -> Path:
        (path := self._cluster.folder / f"{name}.toml").write_text(
            f'benchmark = "starter"\nsamples = {samples}\nseed = {self._seed}\n'
            '[model]\nname = "scripted"\nendpoint = "gpu"\n'
            + "".join(
                f'[[harness]]\nrepair = "{each}"\nmax_attempts = {ATTEMPTS}\n'
                for each in STRATEGIES
            )
        )
        return path

    def _drive(self, rounds: int, requests: int, deadline: float) -> None:
        faults = Faults(self._cluster, self._model, self.script, self._seed)
        chance, kinds = random.Random(self._seed), list(faults.kinds) * rounds
        chance.shuffle(kinds)
        due = deque(zip(sorted(chance.uniform(0, 0.9) for _ in kinds), kinds, strict=True))
        active: dict[str, tuple[float, Steps]] = {}
        progress, moved = 0.0, time.monotonic()
        while active or not self._has_ended():
            now, share = time.monotonic(), len(self.script.asked) / requests
            if share > progress:
                progress, moved = share, now
            if now > min(deadline, moved + _STALL_SECONDS):
                raise SystemExit(f"Stopped at {share:.0%}. See the logs in {self._cluster.folder}.")
            if due and due[0][0] <= share and faults.kinds[due[0][1]][0] not in active:
                target, steps = faults.kinds[kind := due.popleft()[1]]
                active[target] = now, steps()
                self.injected[kind] += 1
                print(f"{time.strftime('%T')} {share:4.0%} {kind}", file=sys.stderr, flush=True)
            for target, (when, going) in list(active.items()):
                if when <= now:
                    del active[target]
                    if (wait := next(going, None)) is not None:
                        active[target] = time.monotonic() + wait, going
            if "redis" not in active:
                self.findings += faults.revive()
            time.sleep(_TICK_SECONDS)
        if due:
            self.findings.append(f"The sweep ended before {len(due)} faults: give more --runs.")

    def _has_ended(self) -> bool:
        """Failed runs are counted and run again, as an operator would."""
        with suppress(SchedulerUnreachable):
            status = self._cluster.client.status(self._id)
            if status.state == "finished" and status.failures:
                self.failed.update({group.cause: group.runs for group in status.failures})
                self._cluster.client.rerun(self._id)
                return False
            return status.state != "running"
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=4, help="times that each fault comes")
    parser.add_argument("--sandbox", choices=["docker", "local"], default="docker")
    parser.add_argument("--minutes", type=float, default=60, help="give up after this long")
    options = parser.parse_args()
    seed, seconds = options.seed, 60 * options.minutes
    shutil.rmtree(folder := options.work.resolve() / f"soak-{seed}", ignore_errors=True)
    folder.mkdir(parents=True)
    os.environ["EVALMILL_CACHE"] = str(folder / "cache")
    samples = math.ceil(options.runs / len(PROBLEMS) / len(STRATEGIES))
    few = samples_for_every_shape(seed)
    expected = expected_runs(seed, samples)
    with (
        ScriptedModel("", record=False) as model,
        Cluster(folder, lease=_LEASE_SECONDS, sandbox=options.sandbox) as cluster,
    ):
        cluster.register(model.url, max_concurrent=96, timeout_seconds=5, retries=20)
        soak = Soak(cluster.start(_WORKERS, *WORKER_FLAGS), model, seed)
        calm = soak.sweep("undisturbed", few, 0, seconds)
        audit = Audit(calm, expected_runs(seed, few))
        soak.findings += audit.findings(calm, expected_runs(seed, few))
        began = time.monotonic()
        disturbed = soak.sweep("disturbed", samples, options.rounds, seconds)
        took = time.monotonic() - began
    soak.findings += audit.findings(disturbed, expected)
    result = {
        "Runs": len(expected),
        "Seconds": round(took),
        "Faults": soak.injected.total(),
        "Requests needed": len(soak.script.asked),
        "Requests repeated": soak.script.repeats,
        "Repeated after the reply was recorded": len(soak.script.wasted),
        "Runs that failed and were rerun": soak.failed.total(),
        "Findings": len(soak.findings),
    }
    details = {"faults": soak.injected, "failed": soak.failed, "findings": soak.findings}
    (folder / "result.json").write_text(json.dumps(result | details, indent=1))
    print("| Soak | |\n|---|--:|", *(f"| {k} | {v:,} |" for k, v in result.items()), sep="\n")
    print("", *(finding[:1000] for finding in soak.findings[:20]), sep="\n")
    return 1 if soak.findings else 0


if __name__ == "__main__":
    sys.exit(main())
