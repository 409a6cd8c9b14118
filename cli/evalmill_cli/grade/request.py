"""What `grade` was asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from evalmill.errors import InputError
from evalmill.settings import GradingSettings


@dataclass(frozen=True)
class GradeRequest:
    """`settings` has only the grading flags that were given."""

    samples: Path
    benchmarks: tuple[str, ...]
    skip_unknown: bool
    verdicts: Path | None
    out: Path | None
    as_json: bool
    jobs: int | None
    sandbox: Literal["auto", "docker", "local", "unsafe"]
    runtime: str | None
    settings: Mapping[str, bool | float]

    def grading(self, defaults: GradingSettings) -> GradingSettings:
        try:
            return GradingSettings.model_validate({**defaults.model_dump(), **self.settings})
        except ValidationError as error:
            first = error.errors()[0]
            flag = "--" + str(first["loc"][0]).replace("_", "-")
            advice = first["msg"].removeprefix("Input ")
            raise InputError(f"{flag} is {first['input']}, and {advice}.") from None
