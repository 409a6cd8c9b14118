"""What `grade` was asked to do, and the files that it was asked to write."""

import gzip
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from evalmill.errors import InputError
from evalmill.settings import GradingSettings
from evalmill_cli.output.destination import check_destination, destination
from evalmill_sandbox.opening import Kind


@dataclass(frozen=True)
class GradeRequest:
    """The arguments of `grade`. `settings` has only the grading flags that were given."""

    samples: Path
    benchmarks: Sequence[str]
    options: Mapping[str, str]
    skip_unknown: bool
    verdicts: Path | None
    out: Path | None
    as_json: bool
    jobs: int | None
    sandbox: Kind
    runtime: str | None
    settings: Mapping[str, bool | float | str]
    thinking: bool | None = None
    label: str | None = None
    step: int | None = None
    select: Sequence[str] = ()

    def grading(self, defaults: GradingSettings) -> GradingSettings:
        try:
            return GradingSettings.model_validate({**defaults.model_dump(), **self.settings})
        except ValidationError as error:
            first = error.errors()[0]
            flag = "--" + str(first["loc"][0]).replace("_", "-")
            advice = first["msg"].removeprefix("Input ")
            raise InputError(f"{flag} is {first['input']}, and {advice}.") from None


def check_outputs(request: GradeRequest, benchmark_files: Sequence[Path]) -> None:
    verdicts, out, samples = request.verdicts, request.out, request.samples
    inputs = [each for each in (samples, *benchmark_files) if each.is_file()]
    for flag, path in (("--verdicts", verdicts), ("--out", out)):
        if path is None:
            continue
        # Unlike pathlib's, this does not raise on an overlong name.
        is_input = os.path.exists(path) and any(map(path.samefile, inputs))  # noqa: PTH110
        if is_input or (path.suffix == ".py" and path.resolve().is_relative_to(samples.resolve())):
            raise InputError(f"{flag} {path} is one of the inputs. Choose another name.")
        if flag == "--out" and os.path.exists(path):  # noqa: PTH110
            raise InputError(
                f"--out {out} already exists. Choose another name, or remove it first."
            )
        check_destination(path, flag)
    if verdicts and out and verdicts.resolve() == out.resolve():
        raise InputError(f"--verdicts and --out are both {out}. Give each its own file.")


def write_verdicts(path: Path, lines: Iterable[dict[str, object]]) -> None:
    with (
        destination(path, "--verdicts") as raw,
        gzip.GzipFile("", "wb", fileobj=raw) if path.suffix == ".gz" else nullcontext(raw) as file,
    ):
        file.writelines(f"{json.dumps(line)}\n".encode() for line in lines)
