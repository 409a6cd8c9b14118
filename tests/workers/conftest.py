import asyncio
from collections import Counter

import pytest

from tests.support.cluster import Cluster, evalmill, free_port, until
from tests.support.needs import need_program
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import outcomes, seeded_script, sweep_toml

AT_ONCE = 6


class Dam:
    """A script that answers `after` requests and then holds the rest, so a fault lands on cue."""

    def __init__(self, after=20):
        self.after, self.answered, self.held = after, [], 0
        self.script = seeded_script()

    async def __call__(self, request):
        self.held += 1
        try:
            while self.after is not None and len(self.answered) >= self.after:
                await asyncio.sleep(0.01)
        finally:
            self.held -= 1
        self.answered.append(request.seed)
        return self.script(request)

    def open(self):
        self.after = None


class MidSweep:
    """A sweep with some replies recorded, some requests in flight, and some runs not begun."""

    def __init__(self, cluster, model, expected):
        self.cluster, self.model, self.dam, self.expected = cluster, model, model.script, expected

    def begin(self, workers=1, *flags, **limits):
        self.cluster.register(self.model.url, **{"max_concurrent": AT_ONCE, **limits})
        self.cluster.start(workers, *flags)
        self.id = self.cluster.client.submit(sweep_toml(self.cluster.folder, "gpu", samples=4)).id
        self.wait(lambda status: status.spend.attempts == self.dam.after and status.runs.done)
        until(lambda: self.dam.held == AT_ONCE, "requests in flight")
        self.recorded = list(self.dam.answered)
        return self

    def wait(self, condition, what="the sweep"):
        return self.cluster.wait(self.id, condition, what)

    def wait_for_obstacle(self, cause):
        status = self.wait(lambda s: cause in [each.cause for each in s.obstacles], cause)
        return next(each for each in status.obstacles if each.cause == cause)

    def ends_undisturbed(self, *, repeats):
        """`repeats` is the most requests that may have been sent again."""
        self.dam.open()
        assert outcomes(self.cluster.finish(self.id)) == self.expected
        asked = Counter(request.seed for request in self.model.requests)
        attempts = sum(len(outcome[-1]) for outcome in self.expected.values())
        assert [seed for seed in self.recorded if asked[seed] > 1] == []
        assert len(asked) == self.cluster.client.status(self.id).spend.attempts == attempts
        assert asked.total() - attempts <= repeats


@pytest.fixture(scope="package")
def undisturbed(tmp_path_factory):
    need_program("bwrap")
    folder = tmp_path_factory.mktemp("undisturbed")
    with ScriptedModel(seeded_script()) as model:
        toml = sweep_toml(folder, model.url, samples=4)
        done = evalmill("run", toml, "--out", folder / "out.db", "--sandbox", "local")
    assert done.returncode == 0, done.stderr
    found = outcomes(folder / "out.db")
    assert {len(outcome[-1]) for outcome in found.values()} == {1, 2, 3}
    return found


@pytest.fixture
def cluster(tmp_path):
    need_program("bwrap")
    with Cluster(tmp_path, lease=3.0) as made:
        yield made


@pytest.fixture
def sweep(cluster, undisturbed):
    with ScriptedModel(Dam(), port=free_port()) as model:
        yield MidSweep(cluster, model, undisturbed)
