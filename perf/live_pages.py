"""What viewers of a live report cost a running sweep: `python -m perf.live_pages`.

Each viewer asks as the page does: for the progress every two seconds, and for any newer figures.
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

import aiohttp
import psutil

from tests.support.cluster import Cluster
from tests.support.scripted_model import ScriptedModel
from tests.support.seeded_model import seeded_script, sweep_toml

_POLL_SECONDS = 2


async def watch(url: str, viewers: int, seconds: float) -> int:
    """Returns how many sets of figures were made for them."""
    end, versions = time.monotonic() + seconds, set[str]()

    async def viewer(session: aiohttp.ClientSession, number: int) -> None:
        await asyncio.sleep(_POLL_SECONDS * number / viewers)
        shown = ""
        while time.monotonic() < end:
            version = (await (await session.get(url)).json())["version"]
            if version != shown:
                await (await session.get(f"{url}/figures")).read()
                versions.add(shown := version)
            await asyncio.sleep(_POLL_SECONDS)

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await asyncio.gather(asyncio.sleep(seconds), *(viewer(session, n) for n in range(viewers)))
    return len(versions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--viewers", type=int, nargs="+", default=[0, 1, 200])
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(seeded_script(), record=False) as model,
        Cluster(Path(folder), lease=10) as cluster,
    ):
        cluster.register(model.url)
        scheduler = psutil.Process(cluster.start().scheduler.pid)
        sweep = cluster.client.submit(sweep_toml(Path(folder), "gpu", samples=5000)).id
        cluster.wait(sweep, lambda status: status.runs.done > 100)

        def reading() -> tuple[float, ...]:
            used, done = scheduler.cpu_times(), cluster.client.status(sweep).runs.done
            builds = used.children_user + used.children_system
            return time.monotonic(), done, used.user + used.system, builds

        def lapsed() -> int:
            """Of runs that a worker held."""
            lines = cluster.log("scheduler").splitlines()
            return sum("a lease lapsed" in line and '"worker": null' not in line for line in lines)

        print(
            "| Viewers | Runs a second | Scheduler's CPU | Figures' CPU | Renewals | Lost leases |"
        )
        for viewers in given.viewers:
            before = reading()
            url = f"{cluster.url}/v1/pages/sweeps/{sweep}"
            made = asyncio.run(watch(url, viewers, given.seconds))
            seconds, *used = (b - a for a, b in zip(before, reading(), strict=True))
            runs, own, builds = (each / seconds for each in used)
            print(f"| {viewers} | {runs:.0f} | {own:.0%} | {builds:.0%} | {made} | {lapsed()} |")


if __name__ == "__main__":
    main()
