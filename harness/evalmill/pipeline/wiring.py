"""Checking a pipeline's stages against its state, before anything is spent."""

from collections.abc import Iterator

from evalmill.errors import InputError
from evalmill.pipeline.stages import ITEM, Flow, Parallel, Stage
from evalmill.pipeline.state import Fields
from evalmill.wording import did_you_mean


def check_wiring(flow: Flow, fields: Fields) -> None:
    names: set[str] = set()
    for stage in stages_in(flow):
        if stage.name in names:
            raise InputError(f"Two stages are named {stage.name!r}. Give each its own name.")
        names.add(stage.name)
        _check_stage(stage, fields)
    _check_branches(flow, fields)


def stages_in(flow: Flow) -> Iterator[Stage]:
    if isinstance(flow, Stage):
        yield flow
        return
    parts = flow.branches if isinstance(flow, Parallel) else flow
    if not isinstance(parts, list | tuple) or not parts:
        raise InputError(
            "A pipeline, a Parallel and a list each take one or more of Stage(...), "
            "Parallel(...) and lists of them."
        )
    for part in parts:
        yield from stages_in(part)


def check_field(name: str, fields: Fields, subject: str) -> None:
    if name not in fields.names:
        raise InputError(
            f"{subject} {name!r}, which is not a field of {fields.owner}."
            f"{did_you_mean(name, fields.names, repr)} Its fields: {', '.join(fields.names)}."
        )


def _check_stage(stage: Stage, fields: Fields) -> None:
    subject = f"The stage {stage.name!r}"
    check_field(stage.writes, fields, f"{subject} writes")
    if stage.each is not None and ITEM not in stage.reads:
        raise InputError(f"{subject} has `each`, so its prompt must use `{ITEM}`.")
    for name in _inputs(stage):
        check_field(name, fields, f"{subject} reads")


def _inputs(stage: Stage) -> list[str]:
    if stage.each is None:
        return stage.reads
    return [stage.each, *(name for name in stage.reads if name != ITEM)]


def _check_branches(flow: Flow, fields: Fields) -> None:
    if isinstance(flow, Stage):
        return
    writers: dict[str, Stage] = {}
    for part in flow.branches if isinstance(flow, Parallel) else flow:
        _check_branches(part, fields)
        if not isinstance(flow, Parallel):
            continue
        own = {stage.writes: stage for stage in stages_in(part)}
        for name in sorted(own.keys() & writers.keys() - fields.accumulating):
            raise InputError(
                f"The stages {writers[name].name!r} and {own[name].name!r} run at once and would "
                f"both overwrite {name!r}. Declare it as Accumulate[...], or use two fields."
            )
        writers |= own
