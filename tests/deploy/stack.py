"""The Compose stack, running, with a scripted model on its private network."""

import json
from contextlib import suppress
from itertools import count

from evalmill_scheduler.client import Client, SchedulerUnreachable
from tests.support.cluster import evalmill, until
from tests.support.prometheus import Prometheus
from tests.support.seeded_model import outcomes, sweep_toml

SERVICES = ("redis", "scheduler", "worker", "prometheus")


class Stack:
    def __init__(self, checkout, engine, network, model):
        self.checkout, self.engine, self.network, self.model = checkout, engine, network, model
        self.held, self.folder = model.script, checkout.folder.parent
        settings = checkout.settings
        url, token = f"http://127.0.0.1:{settings['API_PORT']}", settings["EVALMILL_TOKEN"]
        self.client = Client(url, token)
        self.prometheus = Prometheus(f"http://127.0.0.1:{settings['PROMETHEUS_PORT']}")
        self._env = {"EVALMILL_URL": url, "EVALMILL_TOKEN": token}
        self._numbers = count(1)

    def scale(self, workers):
        if len(self.containers("worker")) != workers:
            self.checkout.compose("up", "--detach", "--scale", f"worker={workers}", *SERVICES)
        self.wait_for_workers(workers)

    def containers(self, service):
        labels = {"project": self.checkout.project, "service": service}
        wanted = [f"com.docker.compose.{name}={value}" for name, value in labels.items()]
        return self.engine.containers.list(filters={"label": wanted})

    def runs_on(self, container):
        """How many runs the worker in the container holds, or None if it is not in the cluster."""
        its = (each for each in self.client.workers() if each.id.startswith(container.short_id))
        return next((worker.runs for worker in its), None)

    def sweep(self):
        """A new sweep that asks the same questions as all the others."""
        name = f"sweep{next(self._numbers)}"
        return sweep_toml(self.folder, "model", name=name, samples=8, top="limit = 6")

    def submit(self, *, hold_after):
        """Start a sweep, and return when the model has stopped answering it."""
        self.model.requests.clear()
        self.held.hold(after=hold_after)
        sweep = self.client.submit(self.sweep()).id
        self.until(lambda: self.held.waiting and self.client.status(sweep).runs.done, "mid-sweep")
        return sweep

    def finish(self, sweep):
        self.held.release()
        self.until(lambda: self.client.status(sweep).state == "finished", "the end")
        assert self.client.status(sweep).runs.failed == 0
        self.client.download(sweep, self.folder / f"{sweep}.db")
        return outcomes(self.folder / f"{sweep}.db")

    def command(self, *words, status=0):
        done = evalmill(*words, "--json", env=self._env, cwd=self.folder)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def wait_for_workers(self, number):
        self.until(lambda: len(self.client.workers()) == number, f"{number} workers")

    def until(self, condition, what):
        def met():
            with suppress(SchedulerUnreachable):
                return condition()

        try:
            return until(met, what, 180)
        except AssertionError as error:
            raise AssertionError(
                f"{error}\n{self.logs('--tail', 15, 'scheduler', 'worker')}"
            ) from None

    def logs(self, *words):
        return self.checkout.compose("logs", *words).stdout
