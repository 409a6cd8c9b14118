"""A real scheduler and Redis under more workers than this machine could run.

Each stand-in worker asks no model and runs no code. It says to Redis what a real one says while it
keeps 256 slots busy at 5 s a reply: heartbeats, claims, turns at the limiter, shared verdicts, and
the checkpoints and record of a real run. All of them share one endpoint, and one connection.
"""

import base64
import json
import time
from collections import deque
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import psutil

from evalmill.grading.grader import RULES
from evalmill.loop.journal import FIRST_GENERATION, Entry
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.encoding import Codec
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.messages import HEARTBEAT, Checkpointed, Event, Finished, Heartbeat
from perf.cluster import meters
from perf.cluster.replay import SLOTS, replaying
from perf.cluster.stage import Stage
from tests.support.cluster import Cluster

RUNS_A_SECOND = SLOTS / 5
_HELD = 512
_TICK_SECONDS = 0.02
_LIMITER_CALLS_A_TICK = 2
_SETTLING_SECONDS, _MEASURED_SECONDS = 10, 15


def crowd(stage: Stage, workers: int) -> dict[str, float]:
    stage.warm_up()
    with replaying(stage.data, 0) as server, Cluster(stage.folder("crowd"), lease=10) as cluster:
        cluster.register(server.url, max_concurrent=SLOTS * workers)
        cluster.start(0)
        sweep = cluster.client.submit(stage.sweep(cluster.folder, server.url, 5000)).id
        stand_ins = _StandIns(cluster, workers, _events_of_a_run(stage))
        services = {"scheduler": cluster.scheduler, "redis": cluster.redis}

        def reading() -> dict[str, float]:
            used = {
                f"{k}_cpu": meters.cpu_seconds(psutil.Process(v.pid)) for k, v in services.items()
            }
            limiter = cluster.store.info("commandstats")["cmdstat_evalsha"]["usec"] / 1e6
            done = cluster.client.status(sweep).runs.done
            return used | {"limiter_cpu": limiter, "runs": done, "seconds": time.monotonic()}

        stand_ins.work(_SETTLING_SECONDS)
        before = reading()
        stand_ins.work(_MEASURED_SECONDS)
        used = {name: value - before[name] for name, value in reading().items()}
        peaks = {f"{k}_mb": meters.peak_mb(psutil.Process(v.pid)) for k, v in services.items()}
    return used | peaks | {"workers": workers}


def _events_of_a_run(stage: Stage) -> str:
    """Those of the warm-up's run of median size, as JSON with places for another run's names."""
    with SweepReader(stage.work / "warm-up" / "sweep.db") as reader:
        runs = sorted(reader.runs(reader.cells()[0]), key=lambda run: len(repr(run)))
    run = runs[len(runs) // 2]
    generated = Entry(FIRST_GENERATION, 5.0, run.attempts[0].reply)
    validated = Entry("1/validate", 0.01, verdict=run.attempts[0].verdict)
    events = Checkpointed("<id>", generated), Checkpointed("<id>", validated), Finished("<id>", run)
    text = ",".join(map(Codec[Event](Event).dump, events))
    names = f'"problem":"{run.problem}","sample":{run.sample}'
    assert names in text
    return text.replace(names, "<names>")


class _StandIns:
    def __init__(self, cluster: Cluster, workers: int, events: str) -> None:
        self._redis, self._events = cluster.store, events
        self._broker = Broker(cluster.env["EVALMILL_REDIS_URL"])
        limiter = files("evalmill_workers.endpoints").joinpath("limiter.lua").read_text()
        self._limiter = self._redis.script_load(limiter)
        self._held: list[deque[dict[str, Any]]] = [deque() for _ in range(workers)]
        self._batches = [0] * workers
        self._version = version("evalmill")
        self._ticks = 0

    def work(self, seconds: float) -> None:
        began, first = time.monotonic(), self._ticks
        while time.monotonic() < began + seconds:
            self._ticks += 1
            self._claim()
            pipe = self._redis.pipeline(transaction=False)
            for worker in range(len(self._held)):
                self._speak(pipe, worker)
            pipe.execute()
            time.sleep(max(0, began + (self._ticks - first) * _TICK_SECONDS - time.monotonic()))

    def _claim(self) -> None:
        room = _HELD * len(self._held) - sum(map(len, self._held))
        pipe = self._redis.pipeline(transaction=False)
        for message in (room and self._redis.rpop(self._broker.queue, room)) or ():
            (dispatch,), *_ = json.loads(base64.b64decode(json.loads(message)["body"]))
            tickets = self._broker.key("tickets")
            pipe.hget(tickets, dispatch).hdel(tickets, dispatch)
        for ticket in filter(None, pipe.execute()[::2]):
            min(self._held, key=len).append(json.loads(ticket))

    def _speak(self, pipe: Any, worker: int) -> None:
        name, held, key = f"stand-in-{worker}", self._held[worker], self._broker.key
        if (self._ticks + worker) % round(1 / _TICK_SECONDS) == 0:
            ids = tuple(ticket["id"] for ticket in held)
            beat = Heartbeat(
                name,
                self._version,
                "none",
                self._ticks,
                _HELD,
                slots=2,
                held=ids,
                rules=RULES,
                fingerprints={"python": "none"},
            )
            pipe.publish(self._broker.channel("heartbeats"), HEARTBEAT.dump(beat))
        for _ in range(_LIMITER_CALLS_A_TICK):
            state = (name, SLOTS - 1, SLOTS, 1, 5, 0, 5, SLOTS * len(self._held), 0, 10)
            pipe.evalsha(self._limiter, 1, key("limiter", "gpu"), *state)
        due = RUNS_A_SECOND * _TICK_SECONDS
        count = min(len(held), int(self._ticks * due) - int((self._ticks - 1) * due))
        events = []
        for ticket in (held.popleft() for _ in range(count)):
            names = f'"problem":"{ticket["run"].split(":")[1]}","sample":{ticket["sample"]}'
            events.append(self._events.replace("<id>", ticket["id"]).replace("<names>", names))
            for stage in ("base", "plus"):
                verdict = key("verdict", stage, ticket["id"])
                pipe.set(verdict, "", nx=True, px=10_000)
                pipe.set(verdict, '[true, "passed", "", 1.0]', ex=300)
        if events:
            recorded, self._batches[worker] = self._batches[worker], self._batches[worker] + 1
            head = f'"worker":"{name}","number":{recorded + 1},"recorded":{recorded}'
            pipe.xadd(key("results"), {"batch": f'{{{head},"events":[{",".join(events)}]}}'})
