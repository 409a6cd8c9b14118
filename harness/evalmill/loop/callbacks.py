"""Calling a user's function, sync or async, without holding up the event loop."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from evalmill.concurrency import in_thread
from evalmill.errors import InputError
from evalmill.loop.context import Context


async def call(function: Callable[..., Any], argument: object, context: Context | None) -> Any:
    """`function(argument)`, with the context too if it asks for one."""
    bound = partial(function, argument)
    if context is not None and (parameter := _context_parameter(function)) is not None:
        if parameter.kind is parameter.POSITIONAL_ONLY:
            bound = partial(bound, context)
        else:
            bound = partial(bound, **{parameter.name: context})
    value = bound() if _is_async(function) else await in_thread(bound)
    return await value if inspect.isawaitable(value) else value


def check_made(*parts: object) -> None:
    """Refuse `python_syntax` in place of `python_syntax()`, before a model call is paid for."""
    for part in parts:
        if (
            inspect.isfunction(part)
            and str(part.__module__).startswith(("evalmill.validators.", "evalmill.repair."))
            and "<locals>" not in part.__qualname__
        ):
            raise InputError(f"{part.__name__} has to be called: {part.__name__}(...).")


def _is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def _context_parameter(function: Callable[..., Any]) -> inspect.Parameter | None:
    """A second parameter that needs a value, or an optional one that is plainly for a context."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except (TypeError, ValueError):
        return None
    for parameter in parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.default is parameter.empty:
            return parameter
        if parameter.default is None and parameter.name in ("context", "ctx"):
            return parameter
    return None
