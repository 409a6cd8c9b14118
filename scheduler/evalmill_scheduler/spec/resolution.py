"""The scheduler's side: from a submission to the cells that it asks for."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalmill.assembly import declared
from evalmill.benchmarks.store import TestStore
from evalmill.errors import InputError
from evalmill.languages.thinking import check_markers
from evalmill.model.prompts import check_model_settings
from evalmill.plugins import registry
from evalmill.settings import ModelSettings
from evalmill.wording import did_you_mean, quote
from evalmill_scheduler.spec.cautions import cautions
from evalmill_scheduler.spec.fitness import check_selectors, check_validators
from evalmill_scheduler.spec.grid import CheckedHarness, CheckedModel, expand
from evalmill_scheduler.spec.limits import MAX_RUNS
from evalmill_scheduler.spec.methods import HarnessPoint
from evalmill_scheduler.spec.needs import Needs, needs_of_harness, needs_of_model
from evalmill_scheduler.spec.parts import repairing_models
from evalmill_scheduler.spec.points import Point
from evalmill_scheduler.spec.selection import load_benchmarks, select_problems
from evalmill_scheduler.spec.stop_rule import with_stop
from evalmill_scheduler.spec.submission import Submission
from evalmill_scheduler.spec.sweep import Sweep
from evalmill_scheduler.spec.tables import GridModel, Tables, parse_tables


def resolve(
    submission: Submission,
    store: TestStore | None = None,
    notify: Callable[[str], None] | None = None,
) -> Sweep:
    """Check a sweep and expand its grid. Nothing that it names is opened as a path or imported.

    Large tests go to the `store`, and `notify` hears of downloads.
    """
    tables = parse_tables(submission.sweep)
    top = tables.top
    models = [_checked_model(m, point, tables) for m in tables.models for point in m.points]
    for helper in tables.helpers:
        _checked_model(helper, helper.points[0], tables)
    harnesses = [_checked_harness(h.place, p, tables) for h in tables.harnesses for p in h.points]
    for harness in harnesses:
        _check_prices(harness, models, tables)
    used = {key for each in models for key in each.needs.plugins}
    used |= {key for each in harnesses for key in each.needs.plugins}
    # The sender's come first: this process may have been running since before an edit.
    digests = registry.installed_digests(used - submission.plugins.keys()) | submission.plugins
    uploads: dict[str, str | Path] = {**submission.benchmarks, **submission.paths}
    benchmarks = load_benchmarks(tables.benchmarks, uploads, store, notify)
    problems = select_problems(benchmarks, top.limit, top.problems)
    selections = list(zip(tables.benchmarks, benchmarks, problems, strict=True))
    sweep = Sweep(
        name=top.name,
        seed=top.seed,
        samples=top.samples,
        grading=top.grading,
        budget=top.budget,
        cells=expand(selections, models, harnesses, digests),
    )
    if sweep.runs > MAX_RUNS:
        raise InputError(
            f"the sweep has {sweep.runs:,} runs (cells × problems × samples), and may have "
            f"{MAX_RUNS:,}. Lower samples, set limit, or split the sweep."
        )
    check_validators(sweep.cells)
    check_selectors(sweep.cells)
    warnings = [*cautions(tables, sweep.cells), *_stale_code(sweep.plugins)]
    sweep = replace(sweep, warnings=tuple(dict.fromkeys(warnings)))
    return with_stop(sweep, top.stop, submission.earlier)


@contextmanager
def _within(table: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{table}: {error}") from None


def _checked_model(table: GridModel, point: Point[ModelSettings], tables: Tables) -> CheckedModel:
    with _within(table.place):
        check_model_settings(point.settings)
        check_markers(point.settings.reasoning_markers)
        needs = needs_of_model(point.settings)
    return CheckedModel(table, point, *_with_helpers(table.place, needs, tables))


def _checked_harness(place: str, point: HarnessPoint, tables: Tables) -> CheckedHarness:
    with _within(place):
        needs = needs_of_harness(point.settings)
        if any(each.settings.api == "completions" for m in tables.models for each in m.points):
            # A part may refuse a base model, and had better do so before any run starts.
            declared(point.settings, continues=True)
    harness = CheckedHarness(place, point, *_with_helpers(place, needs, tables))
    _check_repair_apis(harness, tables)
    return harness


def _with_helpers(place: str, needs: Needs, tables: Tables) -> tuple[Needs, list[GridModel]]:
    helpers = _helpers(place, needs.labels, tables)
    for helper in helpers:
        with _within(helper.place):
            its = needs_of_model(helper.settings)
        if its.labels:
            raise InputError(
                f"{place} names the model {quote(helper.label)}, whose agent names a model too. "
                "Only the agent of a cell's own model may: name a [[helper]] without it."
            )
        needs |= its
    return needs, helpers


def _stale_code(digests: Mapping[str, str]) -> Iterator[str]:
    for key, loaded in registry.loaded_digests().items():
        if digests.get(key, loaded) != loaded:
            yield (
                f"the scheduler has loaded other code of {registry.spoken(key)} than this sweep "
                "is sent with, and so may the workers. Install one version everywhere, and restart "
                "the scheduler and the workers."
            )


def _helpers(place: str, labels: Collection[str], tables: Tables) -> list[GridModel]:
    models = {entry.label: entry for entry in tables.helpers + tables.models}
    for label in sorted(labels):
        if label not in models:
            raise InputError(
                f"{place} names the model {quote(label)}, and none has that label."
                f"{did_you_mean(label, models)} Add a [[helper]] table with label = {quote(label)}."
            )
        if axes := dict.fromkeys(word.key for word in models[label].points[0].words):
            raise InputError(
                f"{place} names the model {quote(label)}, which has several values of "
                f"{' and '.join(axes)}. Name a [[helper]] with one value instead."
            )
    return [models[label] for label in sorted(labels)]


def _check_prices(harness: CheckedHarness, models: Sequence[CheckedModel], tables: Tables) -> None:
    if tables.top.budget.dollars is not None:
        budget = "dollars in [budget]"
    elif harness.point.settings.budget.dollars is not None:
        budget = f"budget.dollars in {harness.place}"
    else:
        return
    for model in (*tables.models, *harness.helpers, *(h for each in models for h in each.helpers)):
        if model.settings.prices is None:
            raise InputError(
                f"{budget} needs every model's prices, and {model.place} has none. Add "
                "prices = { prompt = 0.1, completion = 0.4 }, in dollars for a million tokens."
            )


def _check_repair_apis(harness: CheckedHarness, tables: Tables) -> None:
    """A repair prompt is written for the cell's own API, whichever model then gets it."""
    repairers = repairing_models(harness.point.settings.repair)
    for helper in (each for each in harness.helpers if each.label in repairers):
        for model in tables.models:
            if helper.settings.api != model.settings.api:
                raise InputError(
                    f"{harness.place} hands repairs from {model.place} ({model.settings.api}) to "
                    f"{helper.place} ({helper.settings.api}). Give both the same api."
                )
