"""However many look at the pages, they cost the scheduler a bounded share of its time."""

import asyncio
import gzip
import io
import json
import re

import pytest

from evalmill.errors import EvalmillError
from evalmill.report.page import write_page
from evalmill.sweepfile import SweepReader
from evalmill_scheduler.http.pages import build, figure_cache, results_file
from evalmill_scheduler.http.pages.figure_cache import FigureCache
from evalmill_scheduler.http.pages.lookups import Lookups
from evalmill_scheduler.http.pages.results_file import MOST_COPIES, ResultsFile
from tests.support.served_cluster import served_cluster

GET = {"type": "http", "method": "GET", "headers": [], "asgi": {"spec_version": "2.4"}}


@pytest.fixture
def cluster(tmp_path):
    with served_cluster(tmp_path / "data") as served:
        served.start("a", problems=40)
        served.join()
        yield served


class Viewers:
    """Their builds take `seconds` of the cluster's clock, or raise `fault`."""

    def __init__(self, cluster, monkeypatch):
        self.cluster, self.built, self.seconds, self.fault = cluster, [], 0, None
        self.cache = FigureCache(cluster.data, cluster.clock.monotonic)
        monkeypatch.setattr(figure_cache, "build", self.build)

    async def build(self, path):
        self.built.append(path.stem)
        self.cluster.clock.sleep(self.seconds)
        if self.fault:
            raise self.fault
        return b"%d" % len(self.built)

    async def look(self, *sweeps):
        """Fifty on each sweep. Returns what the last one gets once the build has ended."""
        before = asyncio.all_tasks()
        for status in [self.cluster.status(each) for each in sweeps] * 50:
            self.cache.latest(status)
        await asyncio.gather(*asyncio.all_tasks() - before)
        return self.cache.latest(status)


@pytest.fixture
def viewers(cluster, monkeypatch):
    return Viewers(cluster, monkeypatch)


def advance(cluster):
    cluster.workers[0].work()
    cluster.run()


async def test_many_viewers_share_one_build_and_a_still_sweep_gets_no_other(cluster, viewers):
    for _ in range(3):
        assert (await viewers.look("a")).gzipped == b"1"
        cluster.run()
    advance(cluster)
    assert (await viewers.look("a")).gzipped == b"2"


async def test_a_running_sweep_is_built_a_quarter_of_the_time(cluster, viewers):
    viewers.seconds, began = 2, cluster.clock.now
    while cluster.clock.now - began < 20:
        advance(cluster)
        await viewers.look("a")
    assert len(viewers.built) == 3


async def test_the_last_figures_do_not_wait_for_the_rest(cluster, viewers):
    viewers.seconds = 15
    await viewers.look("a")
    cluster.finish("a", cluster.workers[0])
    assert (await viewers.look("a")).gzipped == b"2"


async def test_a_failed_build_keeps_the_earlier_figures_and_is_tried_again_later(cluster, viewers):
    await viewers.look("a")
    viewers.fault = EvalmillError("It ran out of memory.")
    for _ in range(3):
        advance(cluster)
        figures = await viewers.look("a")
    assert (figures.gzipped, figures.fault, len(viewers.built)) == (b"1", str(viewers.fault), 2)
    viewers.fault = None
    cluster.run(30)
    figures = await viewers.look("a")
    assert (figures.gzipped, figures.fault) == (b"3", "")


async def test_runs_are_recorded_while_a_build_reads_the_file(cluster, viewers, monkeypatch):
    async def reading(path):
        with SweepReader(path) as reader:
            await asyncio.to_thread(advance, cluster)
            return b"%d" % len(list(reader.runs(reader.cells()[0])))

    monkeypatch.setattr(figure_cache, "build", reading)
    assert (await viewers.look("a")).gzipped == b"0"
    assert (cluster.status("a").runs.done, cluster.causes("a")) == (4, [])


async def test_a_build_that_outlasts_the_sweep_leaves_it_whole(cluster, viewers, monkeypatch):
    async def reading(path):
        with SweepReader(path):
            cluster.finish("a", cluster.workers[0])
            cluster.run(3)
        return b"figures"

    monkeypatch.setattr(figure_cache, "build", reading)
    await viewers.look("a")
    cluster.run(3)
    assert (cluster.status("a").state, len(cluster.stored("a")[1])) == ("finished", 80)


async def test_a_damaged_sweep_is_not_built(cluster, viewers):
    cluster.path("a").unlink()
    figures = await viewers.look("a")
    assert (figures.version, figures.fault, viewers.built) == ("", "", [])


async def test_many_viewers_share_one_look_at_the_scheduler(cluster, monkeypatch):
    looks, summaries = [], cluster.data.summaries
    monkeypatch.setattr(cluster.data, "summaries", lambda: looks.append(1) or summaries())
    lookups = Lookups(cluster.data, cluster.clock.monotonic)
    for expected in (1, 2):
        await asyncio.gather(*(lookups.summaries() for _ in range(50)))
        assert len(looks) == expected
        cluster.run()


async def test_only_so_many_copies_of_the_results_take_room_at_once(cluster):
    turns, seen = asyncio.Semaphore(MOST_COPIES), []

    async def send(message):
        seen.append(len(list(cluster.folder.glob(".*.partial"))))

    asked = [ResultsFile(cluster.path("a"), turns) for _ in range(4 * MOST_COPIES)]
    await asyncio.gather(*(each(GET, asyncio.Event().wait, send) for each in asked))
    assert 1 <= max(seen) <= MOST_COPIES


async def test_a_client_that_stops_reading_gives_up_its_turn_and_its_copy(cluster, monkeypatch):
    monkeypatch.setattr(results_file, "_STALL_SECONDS", 0.01)
    turns, never = asyncio.Semaphore(1), asyncio.Event()
    async with asyncio.timeout(20):
        await ResultsFile(cluster.path("a"), turns)(GET, never.wait, lambda _: never.wait())
    assert (turns.locked(), list(cluster.folder.glob(".*.partial"))) == (False, [])


@pytest.mark.slow
async def test_the_process_gives_the_figures_of_the_page_as_a_file(cluster):
    advance(cluster)
    live = json.loads(gzip.decompress(await build.build(cluster.path("a"))))
    write_page({cluster.path("a"): "a"}, page := io.BytesIO())
    offline = json.loads(re.search(rb'id="data">(.*?)</script>', page.getvalue())[1])
    assert live == offline
    assert (live["sweeps"][0]["done"], live["sweeps"][0]["state"]) == (4, "running")
    (cluster.folder / "cut").write_bytes(b"no database")
    with pytest.raises(EvalmillError, match="is not a sweep file"):
        await build.build(cluster.folder / "cut")
