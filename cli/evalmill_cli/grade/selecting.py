"""`--select`: each selector's scores for each pool.

It comes before grading, so a selector that cannot work costs none, and none can know a grade.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evalmill.analysis.pools import RankedPool
from evalmill.concurrency import off_loop_if_long, side_by_side
from evalmill.errors import EvalmillError, InputError
from evalmill.execution import Execution
from evalmill.grading import Grader
from evalmill.grading.batch import LANES_PER_SLOT
from evalmill.grading.spool import Spool
from evalmill.hashing import derive_seed
from evalmill.loop.context import Context
from evalmill.model.chat import Prompt
from evalmill.plugins.toolbox import Toolbox
from evalmill.problem_toolbox import toolbox_of
from evalmill.reply import Reply
from evalmill.settings import GradingSettings
from evalmill.validators.sandboxed import has_base_inputs
from evalmill.verdict import Verdict
from evalmill.wording import clip, counted
from evalmill_cli.grade.pools import Pool, with_a_choice
from evalmill_cli.grade.selectors import IN_A_SWEEP, NamedSelector
from evalmill_cli.output.progress import progress
from evalmill_cli.terminal import warn
from evalmill_sandbox.errors import SandboxError

_WITHOUT_BASE = 'Use a selector that needs none, such as "own-tests" or "judge" in a sweep.'


class Selecting:
    """The selectors over the pools. After `run` and then grading, it has their choices."""

    def __init__(
        self, selectors: Sequence[NamedSelector], pools: Sequence[Pool], spool: Spool, seed: int
    ) -> None:
        self._selectors, self._spool, self._seed = selectors, spool, seed
        self._pools = with_a_choice(pools)
        self._standings: list[dict[str, list[float]]] = [{} for _ in self._pools]
        self._used: list[dict[str, frozenset[str]]] = [{} for _ in self._pools]
        self._fault: Exception | None = None
        self._blind: set[tuple[str, str, str]] = set()
        self._having = {
            (pool.cell, what) for pool in self._pools for what in _visible_parts_of(pool)
        }
        for selector in selectors:
            for pool in self._pools:
                if lacking := sorted(selector.once - pool.asked.keys()):
                    raise InputError(
                        f"--select {selector.name} needs a model, since the file has no "
                        f"{lacking[0]!r} that its model wrote for {pool.problem.task_id}. "
                        f"{IN_A_SWEEP}"
                    )

    async def run(self, graders: Callable[[str, GradingSettings], Grader], slots: int) -> None:
        waiting = iter(enumerate(self._pools))
        with progress(len(self._pools), "choices made") as done:

            async def lane() -> None:
                for number, pool in waiting:
                    await self._rank(number, pool, graders(*pool.items[0].grader))
                    done(True)
                    await asyncio.sleep(0)  # Cached results must not keep Ctrl-C waiting.

            await side_by_side(lane() for _ in range(slots * LANES_PER_SLOT))
        for (name, what), count in Counter(each[:2] for each in sorted(self._blind)).items():
            warn(f"{name} had no {what} to go by for {counted(count, 'problem')}.")

    async def _rank(self, number: int, pool: Pool, grader: Grader) -> None:
        replies, codes = await self._read(pool, grader)
        problem = pool.problem
        context = Context(
            problem.prompt, seed=derive_seed(self._seed, problem.task_id, pool.sample or 0)
        )
        for selector in self._selectors:
            used: set[str] = set()
            toolbox = self._toolbox(pool, grader, selector.name, codes, used)
            try:
                scores = await toolbox.selector(selector.part)(replies, context)
            except InputError as error:
                raise self._fault or InputError(f"--select {selector.name}: {error}") from None
            except (Exception, SystemExit) as error:
                cause = clip(f"{type(error).__name__}: {error}", 500).rstrip(".")
                raise self._fault or EvalmillError(
                    f"The selector {selector.name} failed on {problem.task_id}. {cause}. Fix it or "
                    "leave it out. What has run so far is cached."
                ) from None
            if self._fault:
                raise self._fault
            self._standings[number][selector.name] = scores
            self._used[number][selector.name] = frozenset(used)

    async def _read(self, pool: Pool, grader: Grader) -> tuple[list[str], dict[str, str]]:
        """The replies, and the code that will be graded for each."""
        replies, codes = [], dict[str, str]()
        for item in pool.items:
            reply = self._spool.get(item.reply)
            find = partial(grader.find_code, item.problem, continues=item.continues)
            code = reply if item.whole else await off_loop_if_long(find, reply)
            # One text may be in a file both as a solution and as a completion.
            while codes.setdefault(reply, code) != code:
                reply += "\n"
            replies.append(reply)
        return replies, codes

    def _toolbox(
        self, pool: Pool, grader: Grader, name: str, codes: dict[str, str], used: set[str]
    ) -> Toolbox:
        async def note_use(tests: str) -> None:
            used.add(tests)

        def ask_once(name: str, prompt: Prompt, model: str = "") -> Callable[[], Reply]:
            if name not in pool.asked:
                return tools.ask_once(name, prompt, model)
            text, finish_reason = pool.asked[name]
            reply = Reply(self._spool.get(text), finish_reason=finish_reason)
            return lambda: reply

        def needs(what: str) -> None:
            if (pool.cell, what) not in self._having:
                raise InputError(f"{pool.benchmark} has no {what}. {_WITHOUT_BASE}")
            if what not in _visible_parts_of(pool):
                self._blind.add((name, what, pool.problem.task_id))

        def check_base(code: str) -> Awaitable[Verdict]:
            needs("base tests")
            return tools.check_base(code)

        def run_inputs(
            code: str, inputs: Sequence[Any] | None = None, **how: bool
        ) -> Awaitable[list[Execution]]:
            if inputs is None:
                needs("base inputs")
            return tools.run_inputs(code, inputs, **how)

        continues = all(item.continues and not item.whole for item in pool.items)
        tools = toolbox_of(
            pool.problem, grader, continues=continues, guard=self._sandboxed, note_use=note_use
        )
        return replace(
            tools,
            find_code=lambda reply: codes[reply] if reply in codes else tools.find_code(reply),
            check_base=check_base,
            run_inputs=run_inputs,
            ask_once=ask_once,
        )

    async def _sandboxed(
        self, work: Callable[..., Awaitable[Any]], *given: Any, **named: Any
    ) -> Any:
        """A fault ends the command even if a plugin swallows it."""
        try:
            return await work(*given, **named)
        except (SandboxError, OSError) as fault:
            self._fault = self._fault or fault
            raise

    def ranked(self) -> Iterator[tuple[Pool, RankedPool]]:
        for pool, standings, used in zip(self._pools, self._standings, self._used, strict=True):
            grades = [item.result for item in pool.items]
            yield pool, RankedPool(pool.problem.task_id, grades, standings, used)


def _visible_parts_of(pool: Pool) -> list[str]:
    return ["base tests"] * pool.problem.has_base + ["base inputs"] * has_base_inputs(pool.problem)
