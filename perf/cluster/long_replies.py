"""The measures with a reasoning model's replies: a steady stream of them, and a burst."""

import asyncio
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from evalmill.reply import as_written
from evalmill.sweepfile import SweepReader
from perf.cluster import meters
from perf.cluster.measures import SHORT_LIMITS, busy_share, wait_for_end
from perf.cluster.replay import Replies, serving
from perf.cluster.stage import Stage, passes
from perf.cluster.thinking import Thinking
from tests.support.scripted_model import Paced, Request

_SHORTEST, _LONGEST, _IN_A_BURST = 20_000, 400_000, 250_000
_MODEL = "max_tokens = 131072"
_GATHERING_SECONDS = 120


@dataclass(frozen=True)
class Pace:
    """The seconds of the shortest and longest reply, and each stream's rates a second."""

    least_seconds: float
    most_seconds: float
    events: float
    writes: float


@dataclass
class _Account:
    """By seed, when the last request for it held a slot: an earlier one was wasted.

    A slot is held for the reply's own time. A GPU does not wait for a client that reads slowly.
    """

    spans: dict[int, tuple[float, float]] = field(default_factory=dict)
    text_bytes: int = 0
    asked_twice: int = 0
    events: int = 0
    released: float = math.inf


class _Script:
    def __init__(self, data: Path) -> None:
        self._replies, self._thinking = Replies(data), Thinking(data)
        self._answers: dict[int, str] = {}
        self._account = _Account()

    def account(self) -> _Account:
        return self._account

    def _text(self, request: Request, characters: int, seconds: float) -> str:
        seed, now = request.seed, time.time()
        assert seed is not None
        if not (repeated := seed in self._answers):
            self._answers[seed] = self._replies.next_for(request.prompt)
        text = self._thinking.before(self._answers[seed], seed, characters)
        self._account.asked_twice += repeated
        self._account.text_bytes += 0 if repeated else len(text.encode())
        self._account.spans[seed] = now, now + seconds
        return text


class _Streams(_Script):
    def __init__(self, data: Path, pace: Pace) -> None:
        super().__init__(data)
        self._pace = pace

    def __call__(self, request: Request) -> Paced:
        pace, length = self._pace, random.Random(f"length {request.seed}").random()
        seconds = pace.least_seconds + length * (pace.most_seconds - pace.least_seconds)
        text = self._text(request, round(_SHORTEST + length * (_LONGEST - _SHORTEST)), seconds)
        characters = math.ceil(len(text) / (seconds * pace.events))
        self._account.events += math.ceil(len(text) / characters)
        return Paced(text, seconds=seconds, characters=characters, write_seconds=1 / pace.writes)


class _Burst(_Script):
    def __init__(self, data: Path, runs: int) -> None:
        super().__init__(data)
        self._runs, self._all_asked = runs, asyncio.Event()

    async def __call__(self, request: Request) -> str:
        text = self._text(request, _IN_A_BURST, 0)
        self._account.events += 1
        if len(self._account.spans) == self._runs and not self._all_asked.is_set():
            self._account.released = time.time()
            self._all_asked.set()
        await asyncio.wait_for(self._all_asked.wait(), _GATHERING_SECONDS)
        return text


def long(stage: Stage, runs: int, pace: Pace) -> dict[str, float]:
    samples = math.ceil(runs / len(stage.problems))
    found, account, _ = _measure(stage, "long", partial(_Streams, stage.data, pace), samples)
    return found | {"share": busy_share(list(account.spans.values()))}


def burst(stage: Stage, runs: int) -> dict[str, float]:
    """The limits are short, or the time would be that of the few programs that never end."""
    problems = max(n for n in range(1, len(stage.problems) + 1) if runs % n == 0)
    script = partial(_Burst, stage.data, runs)
    found, account, ended = _measure(
        stage, "burst", script, runs // problems, SHORT_LIMITS, problems
    )
    return found | {"recorded_seconds": ended - account.released}


def _measure(
    stage: Stage,
    name: str,
    script: Callable[[], _Script],
    samples: int,
    grading: str = "",
    problems: int | None = None,
) -> tuple[dict[str, float], _Account, float]:
    """The figures, the server's account, and when the last run was recorded."""
    with serving(script) as server, stage.cluster(name, server.url) as cluster:
        sweep = stage.sweep(cluster.folder, server.url, samples, grading, _MODEL, problems)
        before = meters.counters(cluster, server.pid)
        receipt = cluster.client.submit(sweep)
        worker, peaks = meters.processes(cluster)["worker"], []
        wait_for_end(cluster, receipt.id, lambda: peaks.append(meters.peak_mb(worker)))
        ended, account = time.time(), server.account()
        found = {k: v - before[k] for k, v in meters.counters(cluster, server.pid).items()}
        found |= {f"{k}_mb": meters.peak_mb(v) for k, v in meters.processes(cluster).items()}
        found["worker_mb"] = max([found["worker_mb"], *peaks])
        found["redeliveries"] = meters.total(cluster.url, "evalmill_redeliveries_total")
        meters.check_no_cache_hits(cluster)
        file = cluster.download(receipt.id)
        found["file_bytes"] = file.stat().st_size
    if (kept := _text_bytes(file)) != account.text_bytes:
        raise SystemExit(f"{file} has {kept:,} bytes of replies, not {account.text_bytes:,}.")
    found |= {key: getattr(account, key) for key in ("text_bytes", "asked_twice", "events")}
    return found | {"runs": receipt.runs, "passed": passes(file, receipt.runs)}, account, ended


def _text_bytes(sweep_file: Path) -> int:
    with SweepReader(sweep_file) as reader:
        runs = reader.runs(reader.cells()[0])
        return sum(len(as_written(each.reply).encode()) for run in runs for each in run.attempts)
