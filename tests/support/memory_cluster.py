"""A real scheduler and real sweep files, with a link in memory and a clock that never waits."""

import tomllib
from collections import defaultdict, deque
from dataclasses import replace
from importlib.metadata import version
from itertools import cycle

from evalmill.grading.grader import RULES
from evalmill.loop.journal import FIRST_GENERATION, Entry
from evalmill.reply import Reply
from evalmill.sweepfile import SweepReader
from evalmill.sweepfile.records import Server
from evalmill_scheduler.dispatch.planning import write_plan
from evalmill_scheduler.dispatch.scheduler import Scheduler
from evalmill_scheduler.dispatch.statuses import status_by_id
from evalmill_scheduler.http.data_folder import DataFolder
from evalmill_scheduler.protocol.allowance import Allowance
from evalmill_scheduler.protocol.endpoints import Endpoint, Endpoints
from evalmill_scheduler.protocol.messages import Batch, Checkpointed, Finished, Heartbeat
from evalmill_scheduler.spec import Submission, resolve
from tests.support.made_sweeps import make_run
from tests.support.sweep_text import benchmark_text

LEASE = 10
ENDPOINTS = Endpoints(Endpoint(name, (f"http://{name}.invalid/v1",)) for name in ("gpu", "other"))
MODEL = '[model]\nname = "m"\nendpoint = "gpu"\n'


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class MemoryLink:
    """What the scheduler keeps in Redis. A withdrawn ticket's message stays in the queue."""

    caught_up = True

    def __init__(self):
        self.queues, self.tickets, self.problems = defaultdict(deque), {}, {}
        self.batches, self.beats, self.replies = [], [], {}
        self.epoch = ""

    def connect(self):
        self.queues.clear()
        self.tickets.clear()
        self.problems.clear()
        self.new_epoch()

    def new_epoch(self):
        self.epoch += "+"

    def renew(self):
        pass

    def resign(self, *, erase):
        pass

    def read_batches(self, wait):
        return list(range(len(self.batches))), list(self.batches)

    def forget_batches(self, places):
        del self.batches[: len(places)]

    def heartbeats(self):
        beats, self.beats = self.beats, []
        return beats

    def answer(self, replies):
        self.replies |= replies

    def enqueue(self, tickets, body_of):
        self.problems |= {ticket.problem: body_of(ticket.problem) for ticket in tickets}
        self.tickets |= {ticket.id: ticket for ticket in tickets}
        self.queues[tickets[0].environment].extend(ticket.id for ticket in tickets)

    def withdraw(self, dispatches):
        return [each for each in dispatches if self.tickets.pop(each, None)]

    def keep_problems(self, digests):
        self.problems = {key: body for key, body in self.problems.items() if key in digests}

    def queue_depth(self, environment):
        return len(self.queues[environment])


def replied(ticket, text="a reply", cost=None):
    entry = Entry(FIRST_GENERATION, 1.0, Reply(text, 10, 20, "stop", cost))
    return Checkpointed(ticket.id, entry, "m")


def finished(ticket, letters="P"):
    """`letters` are those of `make_run`."""
    _, problem, _ = ticket.run.split(":")
    return Finished(ticket.id, make_run(problem, ticket.sample, letters))


class Worker:
    """A worker that does only what the test tells it, and beats while it is `alive`."""

    def __init__(self, link, heartbeat):
        self.link, self.heartbeat = link, heartbeat
        self.alive, self.held, self.sent = True, {}, 0

    @property
    def reply(self):
        """The scheduler's latest, or None if it never answered."""
        return self.link.replies.get(self.heartbeat.worker)

    def beat(self):
        self.link.beats.append(replace(self.heartbeat, held=tuple(self.held)))

    def take(self):
        taken = []
        queues = [self.link.queues[name] for name in self.heartbeat.fingerprints]
        for queue in cycle(queues):
            if not any(queues) or len(self.held) == self.heartbeat.capacity:
                break
            if queue and (ticket := self.link.tickets.pop(queue.popleft(), None)):
                self.held[ticket.id] = ticket
                taken.append(ticket)
        return taken

    def send(self, *events):
        self.sent += 1
        recorded = self.reply.recorded if self.reply else 0
        self.link.batches.append(Batch(self.heartbeat.worker, self.sent, recorded, events))
        for event in events:
            if event.event in ("finished", "failed", "released"):
                self.held.pop(event.dispatch, None)

    def work(self, letters=lambda ticket: "P"):
        """Take what there is room for, and finish all that it holds. Returns those tickets."""
        self.take()
        tickets = list(self.held.values())
        for ticket in tickets:
            self.send(replied(ticket), finished(ticket, letters(ticket)))
        return tickets


class MemoryCluster:
    def __init__(self, folder):
        self.folder, self.clock, self.link, self.workers = folder, Clock(), MemoryLink(), []
        self._start(ENDPOINTS)

    def _start(self, endpoints):
        self.scheduler = Scheduler(self.link, endpoints, LEASE, self.clock)
        self.data = DataFolder(self.folder, self.scheduler, Allowance(()))

    def path(self, name):
        return self.folder / f"{name}.db"

    def submit(self, name, problems=4, text=f'benchmark = "toy"\n{MODEL}'):
        uploads = {"toy": benchmark_text("T", problems)}
        submission = Submission(sweep=tomllib.loads(text), benchmarks=uploads)
        sweep = resolve(submission)
        servers = [{"": Server(cell.servers[""], "weights")} for cell in sweep.cells]
        write_plan(self.path(name), submission, sweep, servers)
        return self.scheduler.add(name, self.path(name))

    def limit(self, requests):
        """Every endpoint's `max_concurrent`."""
        self.restart(Endpoints(replace(each, max_concurrent=requests) for each in ENDPOINTS.all))

    def restart(self, endpoints=None):
        self.scheduler.close()
        self._start(endpoints or self.scheduler.endpoints)

    def join(self, capacity=4, **changes):
        """A new worker, after the scheduler's next turn."""
        fields = {"version": version("evalmill"), "rules": RULES, "fingerprints": {"python": "one"}}
        fields |= {"worker": f"w{len(self.workers)}", "capacity": capacity, "slots": 1} | changes
        heartbeat = Heartbeat(fingerprint=fields["fingerprints"]["python"], beat=1, **fields)
        self.workers.append(Worker(self.link, heartbeat))
        self.run()
        return self.workers[-1]

    def run(self, seconds=1):
        """One turn for each second, and before it a heartbeat of each live worker."""
        for _ in range(seconds):
            self.clock.sleep(1)
            for worker in self.workers:
                if worker.alive:
                    worker.beat()
            self.scheduler.turn()

    def kill(self, worker):
        """Returns once its leases have lapsed."""
        worker.alive = False
        self.run(LEASE + 2)

    def finish(self, name, worker, **how):
        """Returns the tickets that it took."""
        tickets = []
        for _ in range(100):
            if self.status(name).state == "finished":
                return tickets
            tickets += worker.work(**how)
            self.run()
        raise AssertionError(f"it did not finish: {self.status(name)}")

    def status(self, name):
        return status_by_id(self.scheduler, name)

    def causes(self, name):
        return [obstacle.cause for obstacle in self.status(name).obstacles]

    def stored(self, name):
        """What its file holds: the sweep's info, and the finished runs."""
        with SweepReader(self.path(name)) as reader:
            return reader.info, [run for cell in reader.cells() for run in reader.runs(cell)]
