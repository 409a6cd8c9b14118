"""What a sweep gives a plugin: the visible side of one problem."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn, Protocol

from evalmill.concurrency import off_loop_if_long
from evalmill.errors import InputError
from evalmill.execution import Execution
from evalmill.loop.context import Agent, Context, Validator
from evalmill.loop.selection import scores_of
from evalmill.loop.strategy import RepairStrategy
from evalmill.model.chat import Prompt
from evalmill.plugins.parts import build_part
from evalmill.reply import Reply
from evalmill.settings import Part
from evalmill.verdict import Case, Verdict


class CheckCases(Protocol):
    def __call__(
        self, code: str, entry_point: str, cases: Sequence[Case], atol: float = 0.0
    ) -> Awaitable[Verdict]: ...


class RunScript(Protocol):
    def __call__(self, code: str, script: str = "") -> Awaitable[Verdict]: ...


class RunInputs(Protocol):
    def __call__(
        self,
        code: str,
        inputs: Sequence[Any] | None = None,
        *,
        trace: bool = False,
        stop_on_hang: bool = False,
    ) -> Awaitable[list[Execution]]: ...


class PlainModel(Protocol):
    def __call__(self, label: str = "") -> Agent: ...


class AskOnce(Protocol):
    def __call__(self, name: str, prompt: Prompt, model: str = "") -> Callable[[], Reply]: ...


def no_model(*given: Any, **named: Any) -> NoReturn:
    raise InputError("It needs a model, and there is none here. Name it in a sweep instead.")


def _no_sandbox(*given: Any, **named: Any) -> NoReturn:
    raise InputError("This toolbox cannot run a program on inputs. Use the one that a sweep gives.")


@dataclass(frozen=True)
class BuiltInTools:
    """What only the built-in validators and strategies use.

    `check_hidden` is there only if the harness names `hidden-tests`. `judge` gives a model, or for
    "" the cell's own, without the benchmark's system message. `check_build` is not for Python.
    """

    check_hidden: Callable[[str], Awaitable[Verdict]] | None = None
    judge: Callable[[str], Agent] | None = None
    can_be_imported: bool = True
    is_prose: bool = False
    check_build: Callable[[str], Awaitable[Verdict]] = _no_sandbox


@dataclass(frozen=True)
class Toolbox:
    """A plugin's view of a problem. Its checks use the sandbox. `continues`: it is a base model.

    `plain_model` gives a helper, or the cell's own model without its agent, for a question that is
    not the task: it has no system message or stop strings from the benchmark. `ask_once` is called
    while the plugin is built, and all the runs of the problem share the reply.
    """

    task_id: str
    prompt: str
    entry_point: str
    agent: Agent
    model: Callable[[str], Agent]
    find_code: Callable[[str], str]
    check_base: Callable[[str], Awaitable[Verdict]]
    check_cases: CheckCases
    run_script: RunScript
    continues: bool = False
    repair_prompt: str | None = None
    _built_in: BuiltInTools = field(default=BuiltInTools(), repr=False)
    kind: str = "calls"
    plain_model: PlainModel = field(default_factory=lambda: no_model)
    ask_once: AskOnce = field(default_factory=lambda: no_model)
    run_inputs: RunInputs = field(default_factory=lambda: _no_sandbox)
    trace_base: Callable[[str, Verdict], Awaitable[Execution | None]] = field(
        default_factory=lambda: _no_sandbox
    )
    language: str = "python"
    _found: dict[str, str] = field(default_factory=dict, init=False, repr=False, compare=False)

    async def code_in(self, reply: str) -> str:
        """The program in a reply, as it will be graded; empty if there is none."""
        if reply not in self._found:
            self._found[reply] = await off_loop_if_long(self.find_code, reply)
        return self._found[reply]

    def validator(self, part: Part) -> Validator:
        """Another registered validator, by its name or its table."""
        validator: Validator = build_part("validators", part, self)
        return validator

    def strategy(self, part: Part) -> RepairStrategy:
        strategy: RepairStrategy = build_part("strategies", part, self)
        return strategy

    def selector(self, part: Part) -> Callable[[Sequence[str], Context], Awaitable[list[float]]]:
        """However it was written, it is awaited, takes the context, and has its scores checked."""
        return partial(scores_of, build_part("selectors", part, self))
