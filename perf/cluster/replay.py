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
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tests.support.scripted_model import Delay, Request, ScriptedModel

DATASET = "HumanEvalPlus.jsonl.gz"
REPLIES = "samples/humaneval-qwen2.5-1.5b.raw.jsonl"
SLOTS = 256
_CONTEXT = 262_144
_HEAVY = (1, 15, 24, 32, 36, 39, 55, 60, 76, 94, 96, 103, 123, 139, 147, 160)
_FUNCTION_HEAD = re.compile(r"^ *def \w+\([^#]*?\)[^\n:]*:[^\n]*\n\s*?^([ \t]+)(?=\S)", re.M)


def light_problems(data: Path) -> list[dict[str, Any]]:
    heavy = {f"HumanEval/{number}" for number in _HEAVY}
    with gzip.open(data / DATASET, "rt") as lines:
        return [each for each in map(json.loads, lines) if each["task_id"] not in heavy]


def marked(reply: str, mark: str) -> str:
    """A bare string at the head of each function: extraction keeps it, and it costs no time."""
    return _FUNCTION_HEAD.sub(lambda head: f'{head[0]}"{mark}"\n{head[1]}', reply)


class Replies:
    """The published replies, each problem's in turn."""

    def __init__(self, data: Path) -> None:
        self._tasks = {each["prompt"].strip(): each["task_id"] for each in light_problems(data)}
        self._replies = defaultdict(list)
        for line in map(json.loads, (data / REPLIES).read_text().splitlines()):
            self._replies[line["task_id"]].append(line["solution"])
        self._known: dict[str, str] = {}
        self._asked: Counter[str] = Counter()
        self._session, self._count = secrets.token_hex(4), count(1)

    def next_for(self, prompt: str) -> str:
        if prompt not in self._known:
            self._known[prompt] = self._tasks[max((t for t in self._tasks if t in prompt), key=len)]
        task = self._known[prompt]
        reply = self._replies[task][self._asked[task] % len(self._replies[task])]
        self._asked[task] += 1
        return marked(reply, f"replay {self._session} {next(self._count)}")


class _Steady:
    """Its account is when each request got its slot, in order, on the clock of `time.time`."""

    def __init__(self, data: Path, seconds: float) -> None:
        self._replies, self._seconds = Replies(data), seconds
        self._starts: list[float] = []

    def __call__(self, request: Request) -> Delay:
        self._starts.append(time.time())
        return Delay(self._seconds, self._replies.next_for(request.prompt))

    def account(self) -> list[float]:
        return self._starts.copy()


@dataclass(frozen=True)
class Replay:
    url: str
    pid: int
    _pipe: Connection

    def account(self) -> Any:
        """What the script has noted so far."""
        self._pipe.send(True)
        return self._pipe.recv()


def replaying(data: Path, seconds: float) -> AbstractContextManager[Replay]:
    return serving(partial(_Steady, data, seconds))


@contextmanager
def serving(make_script: Callable[[], Any]) -> Iterator[Replay]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(make_script, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Replay(ours.recv(), process.pid or 0, ours)
    finally:
        process.kill()
        process.join()


def _serve(make_script: Callable[[], Any], pipe: Connection) -> None:
    script = make_script()
    with ScriptedModel(script, slots=SLOTS, record=False, max_model_len=_CONTEXT) as model:
        pipe.send(model.url)
        while pipe.recv():
            pipe.send(script.account())
