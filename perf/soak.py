"""A sweep under faults mixed at random, which must end as an undisturbed one does.

    python -m perf.soak --work FOLDER [--runs 10000] [--rounds 3] [--seed 0]

The seed fixes the replies, the order of the faults, and how far into the sweep each comes. The
processes are real, so their timing is not fixed. A fault that met nothing comes again, and those
that the sweep outran get a further one. FOLDER keeps the logs. Exits with 1 on a finding.
"""

import argparse
import json
import math
import os
import random
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

from evalmill.errors import EvalmillError
from perf.cluster.soak_audit import (
    Audit,
    expected_runs,
    leases_lost,
    questions,
    samples_for_every_shape,
)
from perf.cluster.soak_disk import enter_own_mounts
from perf.cluster.soak_faults import Faults, Steps
from perf.cluster.soak_model import ATTEMPTS, PROBLEMS, STRATEGIES, SoakScript, is_long
from perf.cluster.soak_rig import Rig, rigged

_STALL_SECONDS = 120
_TICK_SECONDS = 0.2
# Faults are spread over the first of these shares of a sweep, and none begins after the second.
_SPREAD, _TOO_LATE = 0.8, 0.95
_FURTHER_RUNS, _MOST_SWEEPS = 1500, 8


class Stopped(Exception):
    """The sweep will not end."""


class Soak:
    """`came` counts the faults that met something, by kind, and `met` what they met."""

    def __init__(self, rig: Rig, seed: int, seconds: float) -> None:
        self._rig, self._client = rig, rig.cluster.client
        self._deadline, self._chance = time.monotonic() + seconds, random.Random(seed)
        self.faults = Faults(rig, seed)
        self.findings: list[str] = []
        self.failed = 0
        self.came: Counter[str] = Counter()
        self.met: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()

    def sweep(self, name: str, seed: int, samples: int, kinds: list[str]) -> Path:
        """Leaves in `kinds` the faults that are still to come."""
        cluster, expected = self._rig.cluster, expected_runs(seed, samples)
        needed = questions(expected)
        script = self._rig.model.script = SoakScript(seed, samples)
        self._id = self.faults.sweep = self._client.submit(self._toml(name, seed, samples)).id
        script.sweep_file = cluster.data / f"{self._id}.db"
        kinds[:] = self._drive(script, kinds, len(needed))
        self.findings += [f"Asked again after it was recorded: {q}" for q in script.wasted]
        self.findings += [f"Asked for nothing: {q}" for q in script.asked - needed.keys()]
        if not all(map(script.is_recorded, list(needed)[:100])):
            self.findings.append("The watch on repeated requests cannot see recorded replies.")
        file = cluster.download(self._id)
        self.counts.update(
            {
                "Sweeps": 1,
                "Runs": len(expected),
                "Requests needed": len(needed),
                "Of those, long replies": sum(map(is_long, needed.values())),
                "Requests repeated": script.repeats,
                "Repeated after the reply was recorded": len(script.wasted),
                "Repeated while the file could not be read": script.unwatched,
                "Leases lost": leases_lost(file),
            }
        )
        return file

    def _toml(self, name: str, seed: int, samples: int) -> Path:
        (path := self._rig.cluster.folder / f"{name}.toml").write_text(
            f'benchmark = "starter"\nsamples = {samples}\nseed = {seed}\n'
            '[model]\nname = "scripted"\nendpoint = "gpu"\nmax_tokens = 131072\n'
            + "".join(
                f'[[harness]]\nrepair = "{each}"\nmax_attempts = {ATTEMPTS}\n'
                for each in STRATEGIES
            )
        )
        return path

    def _drive(self, script: SoakScript, kinds: list[str], requests: int) -> list[str]:
        due = sorted((self._chance.uniform(0, _SPREAD), kind) for kind in kinds)
        # By target: the kind of its fault, when that goes on, and its steps.
        active: dict[str, tuple[str, float, Steps]] = {}
        progress, moved = 0.0, time.monotonic()
        while active or not self._has_ended():
            now, share = time.monotonic(), len(script.asked) / requests
            if share > progress:
                progress, moved = share, now
            if now > min(self._deadline, moved + _STALL_SECONDS):
                status = self._rig.status(self._id)
                told = status and (status.runs, status.obstacles)
                raise Stopped(f"Stopped at {share:.0%}, during {list(active)}: {told}")
            for point, name in due.copy():
                if point < share < _TOO_LATE and self.faults.kinds[name].target not in active:
                    due.remove((point, name))
                    kind = self.faults.kinds[name]
                    active[kind.target] = name, now, kind.steps()
                    _say(f"{share:4.0%} {name}")
            for target, (name, when, steps) in list(active.items()):
                try:
                    if when <= now:
                        active[target] = name, next(steps) + time.monotonic(), steps
                except StopIteration as end:
                    del active[target]
                    self.came[name] += end.value > 0
                    self.met[name] += end.value
                    due += [] if end.value else [(share, name)]
                    _say(f"{share:4.0%}     over: {name}, {end.value}")
            self.findings += self._rig.revive()
            time.sleep(_TICK_SECONDS)
        return [name for _, name in due]

    def _has_ended(self) -> bool:
        """A failed run is a finding. It is then run again, so that the audit has every run."""
        if (status := self._rig.status(self._id)) is None:
            return False
        if status.state == "finished" and status.failures:
            for group in status.failures:
                self.failed += group.runs
                self.findings.append(f"{group.runs} runs failed, {group.cause}: {group.example}")
            self._client.rerun(self._id)
            return False
        if status.state not in ("running", "finished"):
            raise Stopped(f"The sweep is {status.state}: {status.obstacles}")
        return status.state == "finished"

    def run(self, seed: int, runs: int, rounds: int) -> None:
        """Each round has every kind of fault once."""
        few = samples_for_every_shape(seed)
        calm = self.sweep("undisturbed", seed, few, [])
        audit = Audit(calm, expected_runs(seed, few))
        self.findings += audit.findings(calm, expected_runs(seed, few))
        self.counts.clear()
        kinds, began = list(self.faults.kinds) * rounds, time.monotonic()
        for number in range(_MOST_SWEEPS):
            size = min(runs, _FURTHER_RUNS) if number else runs
            samples = math.ceil(size / len(PROBLEMS) / len(STRATEGIES))
            file = self.sweep(f"disturbed-{number + 1}", seed + number, samples, kinds)
            self.findings += audit.findings(file, expected_runs(seed + number, samples))
            if not kinds:
                break
        self.counts["Seconds"] = round(time.monotonic() - began)
        self.findings += [f"This fault did not happen: {name}." for name in kinds]
        if not self.counts["Of those, long replies"]:
            self.findings.append("No reply was long: give more --runs.")


def _say(news: str) -> None:
    print(time.strftime("%T"), news, file=sys.stderr, flush=True)


def _show(soak: Soak, folder: Path) -> None:
    result = {**soak.counts, "Faults": soak.came.total(), "Runs that failed": soak.failed}
    result["Findings"] = len(soak.findings)
    details = {"came": soak.came, "met": soak.met, "findings": soak.findings}
    (folder / "result.json").write_text(json.dumps(result | details, indent=1))
    print("| Fault | Times | Seen to happen |\n|---|--:|---|")
    for name, kind in soak.faults.kinds.items():
        print(f"| {name} | {soak.came[name]} | {soak.met[name]:,} {kind.evidence} |")
    print("\n| Soak | |\n|---|--:|", *(f"| {k} | {v:,} |" for k, v in result.items()), sep="\n")
    if soak.findings:
        print("", *(each[:1000] for each in soak.findings[:20]), f"The logs: {folder}", sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3, help="times that each fault comes")
    parser.add_argument("--sandbox", choices=["docker", "local"], default="docker")
    parser.add_argument("--minutes", type=float, default=30, help="give up after this long")
    options = parser.parse_args()
    enter_own_mounts()
    shutil.rmtree(folder := options.work.resolve() / f"soak-{options.seed}", ignore_errors=True)
    folder.mkdir(parents=True)
    os.environ["EVALMILL_CACHE"] = str(folder / "cache")
    # The disk has room for the sweeps' files, and for the copy that a download makes.
    with rigged(folder, options.sandbox, disk_megabytes=256 + options.runs // 25) as rig:
        soak = Soak(rig, options.seed, 60 * options.minutes)
        try:
            soak.run(options.seed, options.runs, options.rounds)
        except (Stopped, EvalmillError) as why:
            soak.findings.insert(0, str(why))
        soak.findings += rig.refusals
    _show(soak, folder)
    return 1 if soak.findings else 0


if __name__ == "__main__":
    sys.exit(main())
