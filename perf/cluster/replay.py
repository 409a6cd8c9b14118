"""A scripted server, in a process of its own, that replays published replies. It is no model.

Each problem's replies come in turn, whoever asks, so every tool gets the same ones. Each is marked
with a statement that no other has, so no cache of verdicts can hit, by text or by syntax tree.
"""

import gzip
import json
import multiprocessing
import re
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tests.support.scripted_model import Delay, Request, ScriptedModel

DATASET = "HumanEvalPlus.jsonl.gz"
REPLIES = "samples/humaneval-qwen2.5-1.5b.raw.jsonl"
SLOTS = 256
_HEAVY = (1, 15, 24, 32, 36, 39, 55, 60, 76, 94, 96, 103, 123, 139, 147, 160)
_FUNCTION_HEAD = re.compile(r"^ *def \w+\([^#]*?\)[^\n:]*:[^\n]*\n\s*?^([ \t]+)(?=\S)", re.M)


def light_problems(data: Path) -> list[dict[str, Any]]:
    heavy = {f"HumanEval/{number}" for number in _HEAVY}
    with gzip.open(data / DATASET, "rt") as lines:
        return [each for each in map(json.loads, lines) if each["task_id"] not in heavy]


def marked(reply: str, mark: str) -> str:
    """A bare string at the head of each function: extraction keeps it, and it costs no time."""
    return _FUNCTION_HEAD.sub(lambda head: f'{head[0]}"{mark}"\n{head[1]}', reply)


@dataclass(frozen=True)
class Replay:
    url: str
    pid: int
    _pipe: Connection

    def starts(self) -> list[float]:
        """When each request got its slot, in order, on the clock of `time.time`."""
        self._pipe.send(True)
        return list(self._pipe.recv())


@contextmanager
def replaying(data: Path, seconds: float) -> Iterator[Replay]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(data, seconds, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Replay(ours.recv(), process.pid or 0, ours)
    finally:
        process.kill()
        process.join()


def _serve(data: Path, seconds: float, pipe: Connection) -> None:
    tasks = {each["prompt"].strip(): each["task_id"] for each in light_problems(data)}
    replies = defaultdict(list)
    for line in map(json.loads, (data / REPLIES).read_text().splitlines()):
        replies[line["task_id"]].append(line["solution"])
    known: dict[str, str] = {}
    asked: Counter[str] = Counter()
    starts: list[float] = []
    session = secrets.token_hex(4)

    def script(request: Request) -> Delay:
        starts.append(time.time())
        if request.prompt not in known:
            known[request.prompt] = tasks[max((t for t in tasks if t in request.prompt), key=len)]
        task = known[request.prompt]
        reply = replies[task][asked[task] % len(replies[task])]
        asked[task] += 1
        return Delay(seconds, marked(reply, f"replay {session} {len(starts)}"))

    with ScriptedModel(script, slots=SLOTS, record=False) as model:
        pipe.send(model.url)
        while pipe.recv():
            pipe.send(starts.copy())
