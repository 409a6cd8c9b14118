"""Where a call happens: under which key it is recorded, and who pays for it.

A run resumes by running again from the top. Each call that the journal holds is answered from it.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from evalmill.errors import ContextOverflow, EvalmillError
from evalmill.hashing import content_hash, derive_seed
from evalmill.loop.callbacks import call
from evalmill.loop.context import Agent, Context, Validator
from evalmill.loop.journal import Entry
from evalmill.loop.keys import place_of
from evalmill.loop.session import Session
from evalmill.loop.transient import Transient
from evalmill.reply import UNKNOWN_USAGE, Reply, Usage, blamed_kind, with_plain_usage
from evalmill.timing import Timer, note_wait, timed
from evalmill.verdict import Verdict

T = TypeVar("T")

CURRENT: ContextVar["Scope | None"] = ContextVar("evalmill_scope", default=None)


@dataclass(frozen=True)
class Wrapped:
    """An agent in a wrapper that records its calls. A scope does that itself, and takes it off."""

    agent: Agent


@dataclass
class InnerCalls:
    """The recorded calls made directly inside one agent, validator or strategy."""

    entries: dict[str, Entry] = field(default_factory=dict)
    fresh: set[str] = field(default_factory=set)
    ended: bool = False

    @property
    def usage(self) -> Usage:
        # Sorted, because a sum of dollars depends on its order, and calls finish in any.
        return sum((self.entries[key].usage for key in sorted(self.entries)), Usage())

    @property
    def replies(self) -> list[Reply]:
        return [entry.reply for entry in self.entries.values() if entry.reply is not None]

    def seconds(self, timer: Timer) -> float:
        """The time worked, with what an earlier process did."""
        earlier = sum(e.seconds for key, e in self.entries.items() if key not in self.fresh)
        longest = max((entry.seconds for entry in self.entries.values()), default=0.0)
        return max(timer.seconds + earlier, longest)


@dataclass(frozen=True)
class Scope:
    """A place in a run from which calls are made: their keys' prefix, and whose they are.

    A `salt` keeps the seeds of a validator's or a strategy's calls apart from the attempt's own.
    """

    session: Session
    context: Context
    prefix: str = ""
    transient: Transient = field(default_factory=Transient)
    calls: InnerCalls = field(default_factory=InnerCalls)
    asked: Counter[str] = field(default_factory=Counter)
    salt: str = ""

    def branch(self, name: str, context: Context | None = None) -> "Scope":
        """A part of the same work, whose keys cannot clash with those of its siblings."""
        return replace(
            self,
            context=context or self.context,
            prefix=f"{self.prefix}{name}/",
            asked=Counter(),
            salt=self.salt and f"{self.salt}/{name}",
        )

    def next_call(self, *identity: str, name: str = "") -> tuple[str, Context]:
        """A key and a seed that do not depend on the order in which different calls are made.

        An agent's first call with no `name` has the attempt's seed, as if the agent were not there.
        """
        digest = content_hash(*identity)[:16]
        self.asked[digest] += 1
        count = self.asked[digest]
        key = digest if count == 1 else f"{digest}+{count}"
        if not (apart := [each for each in (self.salt, name, count > 1 and count) if each]):
            return key, self.context
        return key, replace(self.context, seed=derive_seed(self.context.seed, *apart))

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = CURRENT.set(self)
        try:
            yield
        finally:
            CURRENT.reset(token)

    def is_fresh(self, entry: Entry) -> bool:
        return entry.key in self.calls.fresh

    async def generate(
        self,
        name: str,
        agent: Agent,
        prompt: str,
        context: Context,
        *,
        repairing: bool = False,
        timeout: float | None = None,
        about: str | None = None,
    ) -> Entry:
        """One call of an agent. A repair that overflows or runs out of time is `halted`.

        A call that is no attempt has an `about`, even if an empty one.
        """
        key = self.prefix + name
        if (entry := self._recall(key)) is not None:
            return entry
        self.session.admit(key)
        while isinstance(agent, Wrapped):
            agent = agent.agent
        is_inner = about is not None or ((place := place_of(key)) is not None and place.inner)
        calls, kept = InnerCalls(), str(prompt) if repairing or is_inner else None
        deadline = asyncio.timeout(timeout)
        with timed() as timer:
            try:
                async with deadline:
                    value, retries = await self.within(
                        name, context, calls, lambda: call(agent, prompt, context)
                    )
            except (ContextOverflow, TimeoutError) as error:
                if not (deadline.expired() or (repairing and isinstance(error, ContextOverflow))):
                    raise
                why = "seconds" if deadline.expired() else "context_overflow"
                usage = UNKNOWN_USAGE if deadline.expired() else calls.usage
                entry = Entry(key, calls.seconds(timer), inner=usage, prompt=kept, halted=why)
            else:
                reply = _as_reply(value, calls)
                note_wait(0.0 if calls.entries else reply.waited)
                reply = replace(reply, transport_retries=reply.transport_retries + retries)
                entry = Entry(key, calls.seconds(timer), reply, inner=calls.usage, prompt=kept)
        return await self._record(replace(entry, about=about) if about else entry)

    async def validate(
        self, name: str, validator: Validator, reply: Reply, context: Context
    ) -> Entry:
        key = self.prefix + name
        if (entry := self._recall(key)) is not None:
            return entry
        calls = InnerCalls()
        with timed() as timer:
            work = partial(verdict_of, validator, reply.text, context)
            verdict, _ = await self.within(name, context, calls, work, salt="validate")
        verdict = replace(verdict, kind=blamed_kind(reply, verdict.passed, verdict.kind))
        entry = Entry(key, calls.seconds(timer), verdict=verdict, inner=calls.usage)
        return await self._record(entry)

    async def within(
        self,
        name: str,
        context: Context,
        calls: InnerCalls,
        work: Callable[[], Awaitable[T]],
        salt: str = "",
    ) -> tuple[T, int]:
        """Do a user's work, noting in `calls` what it asks. Also gives its retries."""

        async def once() -> T:
            # A new scope for each try, so that the calls of a failed one are found again.
            with replace(self.branch(name, context), calls=calls, salt=salt).entered():
                return await work()

        try:
            return await self.transient.retry(once, self.session.given_up)
        finally:
            calls.ended = True

    def _recall(self, key: str) -> Entry | None:
        if self.calls.ended:
            raise EvalmillError("An agent made a call after its attempt had ended.")
        entry = self.session.journal.recall(key)
        if entry is not None:
            self.calls.entries[key] = entry
        return entry

    async def _record(self, entry: Entry) -> Entry:
        await self.session.record(entry)
        self.calls.entries[entry.key] = entry
        self.calls.fresh.add(entry.key)
        return entry


async def verdict_of(validator: Validator, output: str, context: Context) -> Verdict:
    value = await call(validator, output, context)
    # By name, to take numpy's too.
    if type(value).__name__ in ("bool", "bool_"):
        return Verdict(value)
    if not isinstance(value, Verdict):
        raise TypeError(f"A validator must return a Verdict or a bool, not {type(value).__name__}.")
    return value


def whole_reply(entry: Entry) -> Reply:
    """A generation's reply, with the tokens of the calls made inside it."""
    assert entry.reply is not None
    return replace(entry.reply, **vars(entry.usage))


def _as_reply(value: object, calls: InnerCalls) -> Reply:
    reply = Reply(value) if isinstance(value, str) else value
    if not isinstance(reply, Reply) or not isinstance(reply.text, str):
        got = type(reply.text if isinstance(reply, Reply) else reply).__name__
        raise TypeError(f"An agent must return a str, or a Reply that holds one, not {got}.")
    if not calls.entries:
        return with_plain_usage(reply)
    # Its calls have entries of their own, and it may well have passed on one of their replies.
    passed_on = (each.reasoning for each in calls.replies if each.text == reply.text)
    return replace(
        reply,
        **vars(Usage()),
        reasoning=reply.reasoning or next(passed_on, None),
        transport_retries=sum(each.transport_retries for each in calls.replies),
        waited=sum(each.waited for each in calls.replies),
    )
