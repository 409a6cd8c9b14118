"""What else differs between two cells, and so could explain a difference in score."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from evalmill.analysis.compared import ComparedCell
from evalmill.analysis.conclusion import missing_runs
from evalmill.analysis.datasets import same_dataset
from evalmill.analysis.doubts import RULES
from evalmill.analysis.labels import option_words
from evalmill.analysis.pairing import common_problems
from evalmill.analysis.results import Side
from evalmill.analysis.stops import stop_verdict
from evalmill.analysis.warnings.rules import warnings_of
from evalmill.analysis.warnings.tally import Tally
from evalmill.settings import GradingSettings
from evalmill.sweepfile.records import Cell, sandbox_key
from evalmill.wording import counted

_PROMPT_KEYS = ("api", "system", "prompt", "stop")
_GRADING_KEYS = [key for key in GradingSettings.model_fields if key != "rules"]


def differences(a: ComparedCell, b: ComparedCell, side: Side) -> list[str]:
    settings = [*_prompt(a, b, side), *_checks(a, b, side), *_limits(a, b, side)]
    rest = [*_rules(a, b), *_dataset(a, b), *settings, *_coverage(a, b), *_doubts(a, b)]
    return [*_warnings(a, b, side), *rest, *_calls(a, b, side)]


def _warnings(a: ComparedCell, b: ComparedCell, side: Side) -> Iterator[str]:
    for letter, compared in (("A", a), ("B", b)):
        for each in warnings_of(Tally(compared.results.cell, compared.results.signs)):
            if side == "harness" or each.code not in ("repairs_not_made", "selections_not_made"):
                yield f"{letter} has the warning {each.code}: {each.message}"


def _calls(a: ComparedCell, b: ComparedCell, side: Side) -> Iterator[str]:
    for letter, compared in (("A", a), ("B", b)):
        yield from (f"{letter}: {n}" for n in compared.results.conduct_of(side).notes_on_calls)


def _rules(a: ComparedCell, b: ComparedCell) -> Iterator[str]:
    if a.rules != b.rules:
        yield (
            f"A was graded under {RULES[a.rules]} and B under {RULES[b.rules]}, which alone can "
            "change a score. `evalmill grade --rules` puts one under the other's."
        )


def datasets_differ(a: ComparedCell, b: ComparedCell) -> bool | None:
    """None if that is unknown."""
    same = same_dataset(a.info, a.results.cell, b.info, b.results.cell)
    return None if same is None else not same


def _dataset_name(cell: Cell) -> str:
    digest = [f"({cell.benchmark_digest[:8]})"] * bool(cell.benchmark_digest)
    return " ".join([cell.benchmark, *option_words(cell), *digest])


def _dataset(a: ComparedCell, b: ComparedCell) -> Iterator[str]:
    one, other = a.results.cell, b.results.cell
    if (differ := datasets_differ(a, b)) is None:
        yield "Whether the dataset is the same is unknown: the two do not record the same hash."
    elif differ:
        yield (
            f"The dataset differs: A has {_dataset_name(one)} and B has {_dataset_name(other)}. "
            "The same id may not be the same problem."
        )
    yield from dict.fromkeys([*one.benchmark_notes, *other.benchmark_notes])
    if any(each.results.cell.rule_change and not each.results.conduct.is_plain for each in (a, b)):
        yield "A cell was graded again under other rules than those that decided its retries."


def _prompt(a: ComparedCell, b: ComparedCell, side: Side) -> Iterator[str]:
    one, other = a.results.cell, b.results.cell
    if one.model is None or other.model is None:
        yield "Whether the prompt is the same is unknown: samples made elsewhere do not record it."
        return
    keys = _differing(one.model, other.model, _PROMPT_KEYS)
    if side == "harness" and one.harness and other.harness:
        keys += _differing(one.harness, other.harness, ["repair_prompt"])
    if keys:
        yield f"The prompt differs, in {', '.join(keys)}."


def _checks(a: ComparedCell, b: ComparedCell, side: Side) -> Iterator[str]:
    one, other = a.results.cell.harness, b.results.cell.harness
    retry = side == "harness" and min(a.results.max_attempts, b.results.max_attempts) > 1
    if retry and one and other and one.validators != other.validators:
        yield "The validators differ, so the two retry on different checks."


def _limits(a: ComparedCell, b: ComparedCell, side: Side) -> Iterator[str]:
    one, other = a.results.cell, b.results.cell
    changes = []
    if one.model and other.model:
        changes += _changes(one.model, other.model, ["max_tokens"])
    if side == "harness":
        if (attempts := a.results.max_attempts) != b.results.max_attempts:
            changes.append(f"max_attempts is {attempts} in A and {b.results.max_attempts} in B")
        if (count := a.results.conduct.candidates) != (theirs := b.results.conduct.candidates):
            changes.append(f"candidates is {count} in A and {theirs} in B")
        if one.harness and other.harness:
            changes += _changes(one.harness.budget, other.harness.budget, prefix="budget.")
    if "imported" in (a.info.origin, b.info.origin):
        yield "Whether the limits are the same is unknown: imported verdicts do not record them."
    else:
        gradings = (each.results.cell.grading or each.info.grading for each in (a, b))
        changes += _changes(next(gradings), next(gradings), _GRADING_KEYS, prefix="grading.")
        rules = {each.info.versions.get("rules") for each in (a, b)}
        sandboxes = {e.info.versions.get(sandbox_key(e.results.cell.environment)) for e in (a, b)}
        if len(rules) > 1 and None in rules:
            yield "Whether the sandbox is the same is unknown: evalmill 0.1 named it otherwise."
        elif len(rules) > 1:
            yield "The grading rules differ: `evalmill grade` both again."
        elif len(sandboxes - {None}) > 1:
            yield "The sandbox differs: its interpreter or compiler, its packages or its runner."
    if changes:
        yield f"The limits differ: {'; '.join(changes)}."


def _coverage(a: ComparedCell, b: ComparedCell) -> Iterator[str]:
    ours, theirs = (e.planned if a.stopped or b.stopped else e.results.runs for e in (a, b))
    common = len(ours.keys() & theirs.keys())
    for letter, compared, problems in (("A", a, ours), ("B", b, theirs)):
        if compared.stopped:
            why = " and ".join(map(stop_verdict, compared.results.cell.stops))
            yield f"{letter} was stopped early, as {why}. These are not scores on all its problems."
        if missing := missing_runs(compared.results.coverage):
            yield f"{letter}: {missing}"
        if alone := len(problems) - common:
            yield f"Left out: {counted(alone, 'problem')} that only {letter} has."


def _doubts(a: ComparedCell, b: ComparedCell) -> Iterator[str]:
    common = common_problems(a, b)
    if aside := len(a.results.runs.keys() & b.results.runs.keys() & {*a.set_aside, *b.set_aside}):
        yield f"Set aside under fair rules: {counted(aside, 'problem')} in doubt."
    if kept := sum(problem in a.in_doubt or problem in b.in_doubt for problem in common):
        yield f"Counted under the authors' rules: {counted(kept, 'problem')} in doubt."


def _differing(one: BaseModel, other: BaseModel, keys: Sequence[str] = ()) -> list[str]:
    every = keys or type(one).model_fields
    return [key for key in every if getattr(one, key) != getattr(other, key)]


def _changes(
    one: BaseModel, other: BaseModel, keys: Sequence[str] = (), *, prefix: str = ""
) -> list[str]:
    return [
        f"{prefix}{key} is {_value(one, key)} in A and {_value(other, key)} in B"
        for key in _differing(one, other, keys)
    ]


def _value(settings: BaseModel, key: str) -> str:
    value = getattr(settings, key)
    return "unset" if value is None else str(value).lower()
