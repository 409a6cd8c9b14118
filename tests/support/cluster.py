"""A cluster of real processes on loopback: a Redis, a scheduler and workers."""

import atexit
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import textwrap
import time
from collections import deque
from contextlib import ExitStack, suppress

import redis

from evalmill_scheduler.client import Client, SchedulerUnreachable
from tests.support.needs import need_program

EVALMILL = [sys.executable, "-m", "evalmill_cli"]
# For httpx, whose default of 5 s is too short on a busy machine.
DIRECT = {"trust_env": False, "timeout": 120}

_reservations = deque()
_MOST_RESERVED = 32


def evalmill(*words, env=None, cwd=None, timeout=400):
    return subprocess.run(
        [*EVALMILL, *map(str, words)],
        capture_output=True,
        text=True,
        env={**os.environ, "COLUMNS": "200", **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )


def until(condition, what="the condition", seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return value


def with_sitecustomize(folder, source):
    """The variables that make a new Python run `source` first."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(textwrap.dedent(source))
    return {"PYTHONPATH": str(folder)}


def free_port():
    """With the next one free too. Below the kernel's own range, so no connection takes it first.

    Holding the UDP port of the same number keeps other tests off it while nothing listens there.
    """
    while True:
        port = 12000 + 2 * secrets.randbelow(10000)
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            for each in (port, port + 1):
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", each))
            _reservations.append(stack.pop_all())
            _release_ports(keep=_MOST_RESERVED)
            return port


@atexit.register
def _release_ports(keep=0):
    while len(_reservations) > keep:
        _reservations.popleft().close()


class Cluster:
    """Starts nothing by itself. Leaving the `with` block ends all that was started."""

    def __init__(self, folder, *, lease=2.0, sandbox="local", token=None):
        self.folder, self.lease, self.sandbox, self.token = folder, lease, sandbox, token
        self.data, self.endpoints = folder / "data", folder / "endpoints.toml"
        self.redis_port, self.port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "EVALMILL_REDIS_URL": f"redis://127.0.0.1:{self.redis_port}/0",
            "EVALMILL_URL": self.url,
            "EVALMILL_TOKEN": token or "",
        }
        self.client = Client(self.url, token)
        self.store = redis.Redis(port=self.redis_port, host="127.0.0.1", protocol=2, retry=None)
        self.redis = self.scheduler = None
        self.workers = []
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._started):
            kill(process)
        self.client.close()
        self.store.close()

    def register(self, *urls, name="gpu", **limits):
        """Add an endpoint. Call it before the scheduler starts."""
        fields = {"name": name, "urls": urls, **limits}
        with self.endpoints.open("a") as file:
            file.write("[[endpoint]]\n")
            file.writelines(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())

    def start(self, workers=1, *flags):
        self.start_redis()
        started = [self.start_worker(*flags, wait=False) for _ in range(workers)]
        self.start_scheduler()
        self.wait_for_workers(len(started))
        return self

    def start_redis(self):
        """It loads a snapshot if one was saved."""
        options = ["--port", self.redis_port, "--bind", "127.0.0.1", "--dir", self.folder]
        self.redis = self.spawn("redis", [need_program("redis-server"), *options, "--save", ""])

        def answers():
            with suppress(redis.RedisError):
                return self.store.ping()

        until(answers, "Redis")

    def scheduler_argv(self, data=None, port=None):
        return [
            *(*EVALMILL, "scheduler", "--endpoints", self.endpoints, "--data", data or self.data),
            *("--port", port or self.port, "--lease-seconds", self.lease),
        ]

    def start_scheduler(self):
        self.scheduler = self.spawn("scheduler", self.scheduler_argv())

        def answers():
            assert self.scheduler.poll() is None, self.log("scheduler")
            with suppress(SchedulerUnreachable):
                return self.client.sweeps() is not None

        until(answers, "the scheduler")

    def start_worker(self, *flags, env=None, wait=True):
        known = {worker.id for worker in self.client.workers()} if wait else None
        argv = [*EVALMILL, "worker", "--sandbox", self.sandbox, *flags]
        self.workers.append(process := self.spawn("worker", argv, env))
        if wait:
            until(lambda: {worker.id for worker in self.client.workers()} - known, "a worker")
        return process

    def wait_for_workers(self, count):
        until(lambda: len(self.client.workers()) == count, f"{count} workers")

    def spawn(self, name, argv, env=None):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                list(map(str, argv)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **self.env, **(env or {})},
                start_new_session=True,
            )
        self._started.append(process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def command(self, *words):
        return evalmill(*words, env=self.env, cwd=self.folder)

    def wait(self, sweep, condition, what="the sweep", seconds=120):
        """The first status that meets the condition."""
        last = None

        def met():
            nonlocal last
            last = self.client.status(sweep)
            return condition(last) and last

        try:
            return until(met, what, seconds)
        except AssertionError as error:
            told = last and last.model_dump(exclude={"shards"})
            logs = self.log("scheduler")[-3000:], self.log("worker")[-3000:]
            raise AssertionError("\n".join((str(error), str(told), *logs))) from None

    def finish(self, sweep, seconds=180):
        """Wait for the end, and return the sweep's file."""
        self.wait(sweep, lambda status: status.state == "finished", "the end", seconds)
        return self.download(sweep)

    def download(self, sweep):
        path = self.folder / f"{sweep}.db"
        self.client.download(sweep, path)
        return path


def kill(process):
    if process.poll() is None:
        process.send_signal(signal.SIGKILL)
    process.wait()
