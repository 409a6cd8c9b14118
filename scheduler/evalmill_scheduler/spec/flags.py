"""What the flags of `run` and `submit` change in a sweep, before it is sent and stored."""

from collections.abc import Mapping
from typing import Any

from evalmill.errors import InputError
from evalmill_scheduler.spec.locations import as_tables
from evalmill_scheduler.spec.schema import BenchmarkTable
from evalmill_scheduler.spec.tables import parse_tables
from evalmill_scheduler.spec.unnamed import with_stand_ins


def check_complete(sweep: dict[str, Any]) -> None:
    """For a user of flags, who would not be helped by advice on a TOML."""
    model = sweep.get("model", {})
    if isinstance(model, dict) and not model.keys() & {"url", "endpoint"}:
        raise InputError(
            "The model's server is missing. Give --model-url http://localhost:8000/v1, or "
            "--endpoint NAME for a registered one, or a sweep's TOML. (--url is the scheduler.)"
        )
    if "benchmark" not in sweep:
        raise InputError(
            "The benchmark is missing. Give one, as in --benchmark humaneval+. "
            "`evalmill benchmarks` lists them."
        )


def with_rules(sweep: dict[str, Any], rules: str) -> dict[str, Any]:
    """A sweep that has them already stays as it is, and so keeps its id."""
    tables = parse_tables(with_stand_ins(sweep)).benchmarks
    if all(table.grading.rules == rules for table in tables):
        return sweep
    benchmarks = [_without_rules(each) for each in as_tables(sweep["benchmark"])]
    if benchmarks != as_tables(sweep["benchmark"]):
        sweep = {**sweep, "benchmark": benchmarks}
    return {**_without_rules(sweep), "rules": rules}


def with_options(sweep: dict[str, Any], options: Mapping[str, object]) -> dict[str, Any]:
    for name in options.keys() & BenchmarkTable.model_fields:
        raise InputError(f"{name} is no option of a benchmark. Set it in the sweep itself.")
    if len(benchmarks := as_tables(sweep["benchmark"])) > 1:
        raise InputError(
            "--option is for a sweep with one benchmark. Give each its options in the sweep, as in "
            '{ name = "bigcodebench", split = "instruct" }.'
        )
    return {**sweep, "benchmark": {**benchmarks[0], **options}}


def _without_rules(table: dict[str, Any]) -> dict[str, Any]:
    if "rules" not in (grading := table.get("grading", {})):
        return table
    return {**table, "grading": {key: value for key, value in grading.items() if key != "rules"}}
