"""Every key of the sweep TOML, with its type."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from evalmill import settings
from evalmill.plugins.registry import Group
from evalmill_scheduler.spec.limits import MAX_BENCHMARKS, MAX_NAME_LENGTH

MODEL_AXES = ("agent", "system", "prompt", "extra_body", "temperature", "top_p", "max_tokens")
# These say how much a harness may spend, and the others which method it is.
BUDGET_AXES = ("candidates", "max_attempts", "budget")
HARNESS_AXES = ("repair", "select", "validators", "repair_prompt", "stop_on_repeat", *BUDGET_AXES)
PART_KEYS: dict[str, Group] = {
    "agent": "agents",
    "validators": "validators",
    "repair": "strategies",
    "select": "selectors",
}
ATTEMPTS_WITH_A_HARNESS = 3
# Controls, line separators and bidirectional overrides. Joiners stay: scripts and emoji need them.
_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _one_line(text: str) -> str:
    if not text.strip() or _NOT_IN_A_NAME.search(text) or len(text) > MAX_NAME_LENGTH:
        raise ValueError(
            f"must be one line of 1 to {MAX_NAME_LENGTH} characters, with no control characters"
        )
    return text.strip()


Name = Annotated[str, AfterValidator(_one_line)]


class StopTable(settings.Settings):
    against: str | None = Field(default=None, min_length=1, max_length=4096)
    margin: float | None = Field(default=None, ge=0.0001, le=0.5)
    alpha: float = Field(default=0.05, ge=1e-9, le=0.5)
    ahead: int | None = Field(default=None, ge=1)


class TopTable(settings.Settings):
    name: Name = "sweep"
    benchmark: tuple[settings.Part, ...] = Field(min_length=1, max_length=MAX_BENCHMARKS)
    language: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=MAX_BENCHMARKS)
    samples: int = Field(default=1, ge=1)
    seed: int = 0
    limit: int | None = Field(default=None, ge=1)
    problems: tuple[str, ...] | None = Field(default=None, min_length=1)
    rules: Literal["authors", "fair"] = "authors"
    grading: settings.GradingSettings = settings.GradingSettings()
    budget: settings.SweepBudget = settings.SweepBudget()
    stop: StopTable | None = None
    # One table or several, each checked by itself.
    model: JsonValue = None
    helper: JsonValue = None
    harness: JsonValue = None


class BenchmarkTable(settings.Settings):
    """A benchmark with settings of its own. Any other key is an option of that benchmark."""

    model_config = ConfigDict(extra="allow")

    name: str
    label: Name | None = None
    environment: str | None = None
    grading: settings.GradingSettings = settings.GradingSettings()

    @property
    def options(self) -> dict[str, JsonValue]:
        return self.model_extra or {}


class ModelTable(settings.ModelSettings):
    name: Name
    label: Name | None = None
    url: str | None = None
    endpoint: Name | None = None
    api_key_env: str | None = None
    dialect: str | None = None
    aliases: tuple[Name, ...] = ()
    revision: Name | None = None


class HarnessTable(settings.HarnessSettings):
    label: Name | None = None


# For a misplaced key, the first table that has it is suggested, sub-tables before others.
TABLES: dict[tuple[str, ...], type[BaseModel]] = {
    (): TopTable,
    ("model",): ModelTable,
    ("harness",): HarnessTable,
    ("grading",): settings.GradingSettings,
    ("budget",): settings.SweepBudget,
    ("stop",): StopTable,
    ("harness", "budget"): settings.RunBudget,
    ("model", "prices"): settings.Prices,
    ("helper",): ModelTable,
    ("helper", "prices"): settings.Prices,
    ("benchmark",): BenchmarkTable,
    ("benchmark", "grading"): settings.GradingSettings,
}
