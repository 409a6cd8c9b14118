"""Building a cell's harness from the names in a sweep file."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

from evalmill.errors import InputError
from evalmill.harness import Harness
from evalmill.loop.budget import Budget
from evalmill.loop.context import Agent
from evalmill.loop.inner_calls import Recorded
from evalmill.loop.once import Once
from evalmill.model.chat import Prompt, as_text
from evalmill.plugins.parts import build_part
from evalmill.plugins.toolbox import BuiltInTools, Toolbox
from evalmill.repair.named import check_repair_prompt
from evalmill.settings import HarnessSettings, Part, names_hidden_tests

_MOST_NESTING = 32


class _CellHarness(Harness):
    # A call may wait long for a busy server, and that must not change a score.
    _cuts_off = False


def build_harness(
    settings: HarnessSettings, toolbox: Toolbox, once: Collection[Once] = ()
) -> Harness:
    """`once` may still grow, as the parts are built."""
    if not settings.validators:
        raise InputError('`validators` is empty. Name at least one, such as "base-tests".')
    if settings.repair_prompt is not None:
        toolbox = replace(toolbox, repair_prompt=settings.repair_prompt)
    select = None if settings.select is None else toolbox.selector(settings.select)
    harness = _CellHarness(
        toolbox.agent,
        [toolbox.validator(part) for part in settings.validators],
        settings.max_attempts,
        repair=toolbox.strategy(settings.repair),
        budget=Budget(**dict(settings.budget)),
        stop_on_repeat=settings.stop_on_repeat,
        candidates=settings.candidates,
        select=select if settings.candidates > 1 else None,
    )
    harness._once = once
    return harness


def build_agent(part: Part, model_agent: Agent, toolbox: Toolbox) -> Agent:
    """Cells share what it writes, so its toolbox has nothing that depends on their harness."""
    model, visible = (
        Recorded(model_agent),
        replace(toolbox._built_in, check_hidden=None),
    )
    own = replace(toolbox, agent=model, repair_prompt=None, _built_in=visible)
    agent: Agent = build_part("agents", part, model, toolbox=own)
    return agent


@dataclass(frozen=True)
class Declared:
    """What parts asked for while they were built: models by label, and calls once a problem.

    `held` has the models that they may call when they run, with "" for the cell's own. `asked`
    has the name, the prompt and the model of each call that is made once.
    """

    labels: set[str] = field(default_factory=set)
    once: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)
    asked: set[tuple[str, str, str]] = field(default_factory=set)


def check_agent(part: Part) -> Declared:
    found = Declared()
    _check_nesting(part)
    _try_out("agent", lambda: build_agent(part, _never_called, _empty_toolbox(found, False)))
    return found


def models_named(settings: HarnessSettings) -> set[str]:
    return declared(settings).labels


def declared(settings: HarnessSettings, continues: bool = False) -> Declared:
    """Check a harness by building it for an empty problem. `continues`: for a base model."""
    found = Declared()
    _check_nesting([*settings.validators, settings.repair, settings.select])
    if settings.repair_prompt is not None:
        check_repair_prompt(settings.repair_prompt)
    toolbox = replace(_empty_toolbox(found, names_hidden_tests(settings)), continues=continues)
    _try_out("harness", lambda: build_harness(settings, toolbox))
    return found


def check_language(
    settings: HarnessSettings, agents: Iterable[Part], language: str, kind: str
) -> None:
    """Build the parts for an empty problem of that sort, which any of them may refuse."""
    empty = _empty_toolbox(Declared(), names_hidden_tests(settings))
    toolbox = replace(empty, language=language, kind=kind)
    _try_out("harness", lambda: build_harness(settings, toolbox))
    for part in agents:
        _try_out("agent", partial(build_agent, part, _never_called, toolbox))


def _empty_toolbox(found: Declared, hidden: bool) -> Toolbox:
    def model(label: str) -> Agent:
        found.labels.add(label)
        found.held.add(label)
        return _never_called

    def plain_model(label: str = "") -> Agent:
        found.held.add(label)
        return model(label) if label else _never_called

    def ask_once(name: str, prompt: Prompt, model: str = "") -> Callable[[], NoReturn]:
        if not (isinstance(name, str) and name):
            raise InputError(f"ask_once takes a name for its call first, not {name!r:.80}.")
        found.asked.add((name, str(as_text(prompt)), model))
        found.labels.update([model] if model else ())
        found.once.add(name)
        return _never_called

    return Toolbox(
        task_id="",
        prompt="",
        entry_point="",
        agent=_never_called,
        model=model,
        find_code=_never_called,
        check_base=_never_called,
        check_cases=_never_called,
        run_script=_never_called,
        run_inputs=_never_called,
        trace_base=_never_called,
        plain_model=plain_model,
        ask_once=ask_once,
        _built_in=BuiltInTools(_never_called if hidden else None),
    )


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
