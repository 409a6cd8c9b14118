"""What an endpoint's limit costs Redis, as more workers share it.

Each worker is a real limiter, and wants twice its share of the limit. The limit grows with the
workers, as when each comes with a GPU, so the same cost for each worker is linear growth.
"""

import asyncio
import random
import time
from types import SimpleNamespace
from typing import Any

from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.messages import HeartbeatReply
from evalmill_workers.endpoints.limiter import Limiter
from evalmill_workers.link.redis_client import connect
from perf.cluster.stage import Stage
from tests.support.cluster import Cluster

# Few and slow, so that one process can stand in for a thousand workers.
_SHARE, _REQUEST_SECONDS = 8, 30.0
_SETTLING_SECONDS, _MEASURED_SECONDS = 5, 10
_LOOK_SECONDS = 0.05


def limit(stage: Stage, workers: int) -> dict[str, float]:
    with Cluster(stage.folder("limit")) as cluster:
        cluster.start_redis()
        return asyncio.run(_Load(cluster, workers).measure()) | {"workers": workers}


class _Load:
    def __init__(self, cluster: Cluster, workers: int) -> None:
        self._cluster, self._workers, self._limit = cluster, workers, _SHARE * workers
        self._random = random.Random(0)
        self._requests = self._in_flight = self._peak = 0

    async def measure(self) -> dict[str, float]:
        broker = Broker(self._cluster.env["EVALMILL_REDIS_URL"])
        endpoint = Endpoint("gpu", ("http://127.0.0.1/v1",), max_concurrent=self._limit)
        heartbeats: Any = SimpleNamespace(reply=HeartbeatReply(0, lease=10.0))
        async with connect(broker) as redis, asyncio.TaskGroup() as group:
            tasks = []
            for worker in range(self._workers):
                limiter = Limiter(redis, broker, f"worker-{worker}", endpoint, heartbeats)
                tasks.append(group.create_task(limiter.keep_forever()))
                for token in range(2 * _SHARE):
                    tasks.append(group.create_task(self._ask_forever(limiter, token)))
            await asyncio.sleep(_SETTLING_SECONDS)
            before, seen = self._reading(), []
            while time.monotonic() < before["seconds"] + _MEASURED_SECONDS:
                await asyncio.sleep(_LOOK_SECONDS)
                seen.append(self._in_flight)
            used = {name: value - before[name] for name, value in self._reading().items()}
            for task in tasks:
                task.cancel()
        if self._peak > self._limit:
            raise SystemExit(f"{self._peak} requests were in flight, of {self._limit} allowed.")
        return used | {"used": sum(seen) / len(seen) / self._limit}

    async def _ask_forever(self, limiter: Limiter, token: int) -> None:
        while True:
            await limiter.enter("sweep", token)
            self._in_flight += 1
            self._peak = max(self._peak, self._in_flight)
            await asyncio.sleep(self._random.expovariate(1 / _REQUEST_SECONDS))
            self._in_flight -= 1
            self._requests += 1
            limiter.leave()

    def _reading(self) -> dict[str, float]:
        """The scripts' time is on the wall clock, and so holds only on a quiet machine."""
        scripts = self._cluster.store.info("commandstats")["cmdstat_evalsha"]
        cpu = self._cluster.store.info("cpu")
        return {
            "seconds": time.monotonic(),
            "requests": self._requests,
            "calls": scripts["calls"],
            "script_cpu": scripts["usec"] / 1e6,
            "redis_cpu": cpu["used_cpu_sys"] + cpu["used_cpu_user"],
            "own_cpu": time.process_time(),
        }
