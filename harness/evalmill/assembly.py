"""Building a cell's harness from the names in a sweep file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

from evalmill.errors import InputError
from evalmill.harness import Harness
from evalmill.loop.budget import Budget
from evalmill.loop.context import Agent
from evalmill.loop.inner_calls import Recorded
from evalmill.plugins.parts import build_part
from evalmill.plugins.toolbox import BuiltInTools, Toolbox
from evalmill.repair.named import check_repair_prompt
from evalmill.settings import HarnessSettings, Part, names_hidden_tests

_MOST_NESTING = 32


class _CellHarness(Harness):
    # A call may wait long for a busy server, and that must not change a score.
    _cuts_off = False


def build_harness(settings: HarnessSettings, toolbox: Toolbox) -> Harness:
    if not settings.validators:
        raise InputError('`validators` is empty. Name at least one, such as "base-tests".')
    if settings.repair_prompt is not None:
        toolbox = replace(toolbox, repair_prompt=settings.repair_prompt)
    return _CellHarness(
        toolbox.agent,
        [toolbox.validator(part) for part in settings.validators],
        settings.max_attempts,
        repair=toolbox.strategy(settings.repair),
        budget=Budget(**dict(settings.budget)),
        stop_on_repeat=settings.stop_on_repeat,
    )


def build_agent(part: Part, model_agent: Agent) -> Agent:
    agent: Agent = build_part("agents", part, Recorded(model_agent))
    return agent


def check_agent(part: Part) -> None:
    _check_nesting(part)
    _try_out("agent", lambda: build_agent(part, _never_called))


def models_named(settings: HarnessSettings) -> set[str]:
    """Check a harness by building it for an empty problem. Gives the labels that it asks for."""
    labels: set[str] = set()

    def model(label: str) -> Agent:
        labels.add(label)
        return _never_called

    _check_nesting([*settings.validators, settings.repair])
    if settings.repair_prompt is not None:
        check_repair_prompt(settings.repair_prompt)
    toolbox = Toolbox(
        task_id="",
        prompt="",
        entry_point="",
        agent=_never_called,
        model=model,
        find_code=_never_called,
        check_base=_never_called,
        check_cases=_never_called,
        run_script=_never_called,
        _built_in=BuiltInTools(_never_called if names_hidden_tests(settings) else None),
    )
    _try_out("harness", lambda: build_harness(settings, toolbox))
    return labels


def _try_out(what: str, build: Callable[[], object]) -> None:
    try:
        build()
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"The {what} could not be built: {cause}") from error


def _check_nesting(value: object, depth: int = 0) -> None:
    if depth > _MOST_NESTING:
        raise InputError(f"Options may be nested {_MOST_NESTING} deep at most.")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _check_nesting(inner, depth + 1)


def _never_called(*arguments: Any, **options: Any) -> NoReturn:
    raise InputError("A plugin called a model or a check while it was being built.")
