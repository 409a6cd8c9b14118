"""Model calls inside an agent or a validator, counted and checkpointed like any other."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from evalmill.concurrency import run_blocking, running_loop
from evalmill.loop.context import Agent, Context
from evalmill.loop.scope import CURRENT, Scope, Wrapped, whole_reply
from evalmill.loop.session import open_session
from evalmill.model.chat import Prompt, as_text, checked_temperature
from evalmill.reply import Reply

T = TypeVar("T")


async def ask(
    agent: Agent, prompt: Prompt, *, name: str = "", temperature: float | None = None
) -> Reply:
    """Call `agent` as a part of the run in progress, or on its own if there is none.

    `prompt` is text or a list of messages. The same one asked again, or under another `name`, gets
    a new seed. Where several agents are asked the same prompt at once, give each a `name`, so that
    a resumed run cannot mix up their replies.
    """
    text, temperature = as_text(prompt), checked_temperature(temperature)

    def work(scope: Scope) -> Awaitable[Reply]:
        key, context = scope.next_call(name, text, *_spelled(temperature), name=name)
        if temperature is not None:
            context = replace(context, temperature=temperature)
        return _ask(scope, key, agent, text, context, str(name))

    return await in_scope(Context(text), work)


def ask_sync(
    agent: Agent, prompt: Prompt, *, name: str = "", temperature: float | None = None
) -> Reply:
    """`ask`, for an agent or a validator that is not async."""
    scope = CURRENT.get()
    if scope is not None and scope.session.loop is running_loop():
        raise RuntimeError("ask_sync would block the run's event loop: use `await ask(...)` here.")
    return run_blocking(ask(agent, prompt, name=name, temperature=temperature))


class Recorded(Wrapped):
    """An agent whose every call goes through the journal: what a plugin gets as its model."""

    async def __call__(self, prompt: Prompt, context: Context | None = None) -> Reply:
        text = as_text(prompt)

        def work(scope: Scope) -> Awaitable[Reply]:
            if context is None or context.seed == scope.context.seed:
                name = ""
            else:
                name, scope = str(context.seed), replace(scope, salt="")
            key, own = replace(scope, context=context or scope.context).next_call(name, text)
            return _ask(scope, key, self.agent, text, own, "")

        return await in_scope(context or Context(text), work)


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


def _spelled(temperature: float | None) -> tuple[str, ...]:
    """Nothing for none, so that the keys in earlier checkpoints are still found."""
    return () if temperature is None else (repr(temperature),)


async def _ask(
    scope: Scope, key: str, agent: Agent, prompt: str, context: Context, name: str
) -> Reply:
    return whole_reply(await scope.generate(key, agent, prompt, context, about=name))
