"""Which environments this machine has, and building one ahead of its first use."""

import asyncio
import json
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from evalmill.benchmarks.problem import Problem
from evalmill.benchmarks.tiers import EMPTY
from evalmill.errors import EvalmillError, InputError
from evalmill.grading import Grader
from evalmill.languages import PYTHON, known_name, language_named
from evalmill.languages.built import BuiltLanguage
from evalmill.settings import GradingSettings
from evalmill.verdict import Verdict
from evalmill.wording import clip, did_you_mean, quote, some_of
from evalmill_cli.checks.finding import Finding
from evalmill_cli.terminal import say
from evalmill_sandbox import Sandbox, open_sandbox
from evalmill_sandbox.building.folders import built_folder, environments_folder
from evalmill_sandbox.environments import (
    DEFAULT_ENVIRONMENT,
    Environment,
    environment_named,
    environment_names,
    pins_in,
    requirements_of,
)
from evalmill_sandbox.errors import SandboxError
from evalmill_sandbox.opening import Kind

# Whether the host can give more is a question of its own.
_MODEST = GradingSettings(memory_mb=256)
_MOST_PINS = 3


def checked_name(text: str) -> str:
    names = environment_names()
    if (name := known_name(text) or text) in names or requirements_of(name):
        return name
    raise InputError(
        f"There is no environment {quote(text)} to prepare.{did_you_mean(text, names)} "
        f"There are {', '.join(names)}."
    )


def inspect_environments(names: Iterable[str]) -> Iterator[Finding]:
    """It builds nothing. The default one has no folder: the sandbox's own check covers it."""
    findings = {
        name: _inspect(name) for name in dict.fromkeys(names) if name != DEFAULT_ENVIRONMENT
    }
    yield from findings.values()
    if unbuilt := [name for name, each in findings.items() if each.status == "skipped"]:
        name = next((each for each in unbuilt if known_name(each)), unbuilt[0])
        advice = f"to build one ahead: evalmill doctor --prepare {shlex.quote(name)}."
        if known_name(name):
            advice += (
                " With no internet here, prepare a language on a machine with the same kind of "
                f"processor, and copy its folder with `cp -a` into {environments_folder()}."
            )
        yield Finding("environment", "skipped", advice)


def _inspect(name: str) -> Finding:
    try:
        environment = environment_named(name)
        folder = built_folder(environment)
    except (SandboxError, EvalmillError, OSError) as error:
        return Finding("environment", "failed", str(error))
    if folder is None:
        return Finding(
            "environment", "skipped", f"{name} is built on first use: {_pins(environment)}"
        )
    return Finding("environment", "ok", f"{name} is built: {_pins(environment)}")


def _pins(environment: Environment) -> str:
    if toolchain := environment.toolchain:
        debian = ("=".join(PurePath(file).name.split("_")[:2]) for file, _ in toolchain.debian)
        pins = [*toolchain.conda, *debian]
    else:
        listed = pins_in(environment.pins) if environment.pins else ()
        pins = [*environment.conda, *environment.requirements, *listed]
    return some_of([re.sub(r"[ =]+", " ", pin) for pin in pins], _MOST_PINS) or "no packages"


def prepare(name: str, kind: Kind, runtime: str | None) -> Finding:
    async def tried() -> tuple[str, Verdict]:
        opening = open_sandbox(kind, slots=1, runtime=runtime, notify=say, environment=name)
        async with opening as sandbox:
            return sandbox.kind, await try_a_program(sandbox, name)

    try:
        used, verdict = asyncio.run(tried())
        folder = None if name == DEFAULT_ENVIRONMENT else built_folder(environment_named(name))
    except (SandboxError, EvalmillError, OSError) as error:
        return Finding("environment", "failed", str(error))
    if not verdict.passed:
        fix = f"Delete {folder} to build it again." if folder else "Choose another with --sandbox."
        failed = f"{name} failed a correct program in the {used} sandbox"
        return Finding("environment", "failed", f"{failed} ({clip(verdict.reason, 600)}). {fix}")
    where = f", from {folder}" if folder else ""
    return Finding("environment", "ok", f"{name} ran a program in the {used} sandbox{where}")


async def try_a_program(sandbox: Sandbox, environment: str = DEFAULT_ENVIRONMENT) -> Verdict:
    """With a grader of its own, no cached verdict can stand in for the sandbox."""
    language = language_named(known_name(environment) or PYTHON)
    if not isinstance(language, BuiltLanguage):
        program = "def backwards(word):\n    return word[::-1]\n"
        return await Grader(sandbox, _MODEST).check_cases(program, "backwards", [(("ok",), "ko")])
    tests = json.dumps([["", "ok\n"]])
    problem = Problem("probe", "", "", "", tests, EMPTY, kind="stdio", language=environment)
    return await Grader(sandbox).check(problem, language.probe)
