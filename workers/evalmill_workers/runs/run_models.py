"""The models of one run, as its plugins get them."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from evalmill.assembly import build_agent
from evalmill.benchmarks.problem import Problem
from evalmill.errors import InputError
from evalmill.hashing import content_hash, derive_seed
from evalmill.languages.thinking import set_apart
from evalmill.loop.context import Agent, Context
from evalmill.loop.inner_calls import Recorded
from evalmill.loop.keys import ONCE
from evalmill.loop.once import Once
from evalmill.model.asking import settings_for
from evalmill.model.chat import Prompt, as_text
from evalmill.plugins.toolbox import Toolbox
from evalmill.reply import Reply
from evalmill.settings import at_temperature
from evalmill_scheduler.protocol.messages import Route
from evalmill_workers.runs.held_run import HeldRun

Ask = Callable[[HeldRun, Route, str, int, bool], Awaitable[Reply]]


class RunModels:
    """`once` gathers, by key, the calls that plugins want made once for the problem."""

    def __init__(self, run: HeldRun, problem: Problem, ask: Ask) -> None:
        self._run, self._problem, self._ask = run, problem, ask
        self.once: dict[str, Once] = {}

    def added_to(self, tools: Toolbox) -> Toolbox:
        self._tools = replace(
            tools,
            model=self._agent,
            plain_model=self._plain,
            ask_once=self._ask_once,
            _built_in=replace(tools._built_in, judge=partial(self._agent, solves=False)),
        )
        return replace(self._tools, agent=self._agent(""))

    def _agent(self, label: str, *, solves: bool = True) -> Agent:
        model = self._model(label, solves=solves)
        wrapper = self._route(label).settings.agent
        return model if wrapper is None else build_agent(wrapper, model, self._tools)

    def _plain(self, label: str = "") -> Agent:
        return self._agent(label, solves=False) if label else self._model("", solves=False)

    def _model(self, label: str, *, solves: bool) -> Agent:
        route = self._route(label)
        rules = self._run.ticket.grading.rules
        settings = settings_for(route.settings, self._problem, rules) if solves else route.settings

        async def model(prompt: str, context: Context) -> Reply:
            own = replace(route, settings=at_temperature(settings, context.temperature))
            repairs = solves and context.attempt > 1
            reply = await self._ask(self._run, own, prompt, context.seed, repairs)
            return set_apart(reply, settings.thinking, settings.reasoning_markers)

        # So that it counts also where a plugin calls it without `ask`.
        return Recorded(model)

    def _ask_once(self, name: str, prompt: Prompt, model: str = "") -> Once:
        text, settings = as_text(prompt), self._route(model).settings
        key = f"{ONCE}{name}/{content_hash(settings.model_dump_json(), text)[:16]}"
        seed = derive_seed(self._run.ticket.problem_seed, name)
        return self.once.setdefault(key, Once(key, name, self._plain(model), text, seed))

    def _route(self, label: str) -> Route:
        if (route := self._run.ticket.routes.get(label)) is None:
            raise InputError(
                f"A plugin asked for the model {label!r} only when it ran. It must look a label "
                "up while it is built, so that the sweep knows of it."
            )
        return route
