"""The settings that decide a cell's results. Sweep files store them, so keys only get added."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

# A validator, strategy or agent: its name, or a table with `name` and its options.
Part = str | dict[str, JsonValue]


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


class GradingSettings(Settings):
    """How code is found in a reply, and its limits. The defaults are EvalPlus 0.3.1's."""

    as_is: bool = False
    with_prompt: bool = False
    min_test_seconds: float = Field(default=1.0, gt=0)
    reference_factor: float = Field(default=4.0, gt=0)
    task_seconds: float = Field(default=60.0, gt=0)
    memory_mb: int = Field(default=4096, ge=64)
    fresh: bool = False
