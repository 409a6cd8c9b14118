"""The settings that decide a cell's results. Sweep files store them, so keys only get added."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from evalmill.errors import InputError

# A validator, strategy, selector or agent: its name, or a table with `name` and its options.
Part = str | dict[str, JsonValue]


def mentions(part: JsonValue, names: Collection[str]) -> bool:
    """Whether a part, or any part or option inside it, is one of these."""
    if isinstance(part, dict):
        return any(mentions(each, names) for each in part.values())
    if isinstance(part, list):
        return any(mentions(each, names) for each in part)
    return part in names


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Prices(Settings):
    """Dollars for a million tokens."""

    prompt: float = Field(ge=0)
    completion: float = Field(ge=0)


class ModelSettings(Settings):
    """One model at one sampling point. Where it is served is no part of its identity."""

    name: str = Field(min_length=1)
    api: Literal["chat", "completions"] = "chat"
    temperature: float = Field(default=0.2, ge=0)
    top_p: float = Field(default=0.95, gt=0, le=1)
    max_tokens: int = Field(default=768, ge=1)
    system: str | None = None
    prompt: str | None = None
    stop: tuple[str, ...] | None = None
    extra_body: dict[str, JsonValue] = {}
    prices: Prices | None = None
    agent: Part | None = None
    revision: str | None = None
    step: int | None = Field(default=None, ge=0)
    thinking: bool = False
    reasoning_markers: tuple[tuple[str, str], ...] = ()
    omit: tuple[str, ...] = ()


def at_temperature(model: ModelSettings, temperature: float | None) -> ModelSettings:
    return model if temperature is None else model.model_copy(update={"temperature": temperature})


class RunBudget(Settings):
    """What one run may spend, besides its attempts."""

    tokens: int | None = Field(default=None, ge=1)
    seconds: float | None = Field(default=None, gt=0)
    dollars: float | None = Field(default=None, gt=0)


class HarnessSettings(Settings):
    max_attempts: int = Field(default=1, ge=1, le=100)
    validators: tuple[Part, ...] = ("base-tests",)
    repair: Part = "feedback"
    repair_prompt: str | None = None
    stop_on_repeat: bool = False
    budget: RunBudget = RunBudget()
    candidates: int = Field(default=1, ge=1, le=100)
    select: Part | None = None


def names_hidden_tests(harness: HarnessSettings) -> bool:
    """Only such a harness can reach the hidden tests, and every report marks its score."""
    return mentions([*harness.validators, harness.repair, harness.select], {"hidden-tests"})


class GradingSettings(Settings):
    """How code is found in a reply, and its limits. The defaults are EvalPlus 0.3.1's."""

    as_is: bool = False
    with_prompt: bool = False
    min_test_seconds: float = Field(default=1.0, gt=0)
    reference_factor: float = Field(default=4.0, gt=0)
    task_seconds: float = Field(default=60.0, gt=0)
    memory_mb: int = Field(default=4096, ge=64)
    fresh: bool = False
    rules: Literal["authors", "fair"] = "authors"


class SweepBudget(RunBudget):
    """What the whole sweep may spend before it pauses."""

    attempts: int | None = Field(default=None, ge=1)


@dataclass(frozen=True)
class ServerRef:
    """A URL, or the name of an endpoint that the cluster's operator registered."""

    url: str | None = None
    endpoint: str | None = None
    api_key_env: str | None = None
    dialect: str | None = None
    aliases: tuple[str, ...] = ()

    def read_key(self) -> str | None:
        """The key from this process's environment. Only a local run may call this."""
        if self.api_key_env is None:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if not key:
            raise InputError(
                f"api_key_env names the variable {self.api_key_env}, which is not set. "
                f"Set it to the server's key: export {self.api_key_env}=..."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"the variable {self.api_key_env} has characters that no key has. "
                "Set it to the key alone, on one line."
            )
        return key


@dataclass(frozen=True)
class Terms:
    """How one model is asked on its server, as found out before a sweep starts.

    The server refused the fields that are `left_out`. If the model is `listed`, the list shows
    when it is swapped. Its replies may carry any of `names`, and None means that those are not
    known yet. `answers_as` is one that only a reply showed. `weights` are what the server has
    besides the list to tell weights apart, one for each replica. Terms that were not `tried` are
    a guess, made when the server was busy.
    """

    dialect: str = "generic"
    left_out: tuple[str, ...] = ()
    limit_field: str = "max_tokens"
    listed: bool = True
    tried: bool = False
    names: tuple[str, ...] | None = None
    answers_as: str = ""
    weights: tuple[str, ...] = ()
