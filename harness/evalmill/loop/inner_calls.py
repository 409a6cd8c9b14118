"""Model calls inside an agent or a validator, counted and checkpointed like any other."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from evalmill.concurrency import run_blocking, running_loop
from evalmill.loop.context import Agent, Context
from evalmill.loop.scope import CURRENT, Scope, whole_reply
from evalmill.loop.session import open_session
from evalmill.reply import Reply

T = TypeVar("T")


async def ask(agent: Agent, prompt: str, *, name: str = "") -> Reply:
    """Call `agent` as a part of the run in progress, or on its own if there is none.

    The same prompt asked again gets a new seed. Where several agents are asked the same prompt at
    once, give each a `name`, so that a resumed run cannot mix up their replies.
    """
    return await in_scope(Context(prompt), lambda scope: _ask(scope, agent, prompt, name))


def ask_sync(agent: Agent, prompt: str, *, name: str = "") -> Reply:
    """`ask`, for an agent or a validator that is not async."""
    scope = CURRENT.get()
    if scope is not None and scope.session.loop is running_loop():
        raise RuntimeError("ask_sync would block the run's event loop: use `await ask(...)` here.")
    return run_blocking(ask(agent, prompt, name=name))


@dataclass(frozen=True)
class Recorded:
    """An agent whose every call goes through the journal: what a plugin gets as its model."""

    agent: Agent

    async def __call__(self, prompt: str, context: Context | None = None) -> Reply:
        def work(scope: Scope) -> Awaitable[Reply]:
            if context is None or context.seed == scope.context.seed:
                return _ask(scope, self.agent, prompt, "")
            return _ask(replace(scope, context=context), self.agent, prompt, str(context.seed))

        return await in_scope(context or Context(prompt), work)


async def in_scope(context: Context, work: Callable[[Scope], Awaitable[T]]) -> T:
    """Do `work` in the current scope and on its loop. Outside a run, make one from `context`."""
    scope = CURRENT.get()
    if scope is None:
        async with open_session((), checkpoint=None) as session:
            return await work(Scope(session, context))
    if scope.session.loop is running_loop():
        return await work(scope)

    async def there() -> T:
        return await work(scope)

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(there(), scope.session.loop))


async def _ask(scope: Scope, agent: Agent, prompt: str, name: str) -> Reply:
    key, context = scope.next_call(name, prompt)
    inner = agent.agent if isinstance(agent, Recorded) else agent
    return whole_reply(await scope.generate(key, inner, prompt, context))
