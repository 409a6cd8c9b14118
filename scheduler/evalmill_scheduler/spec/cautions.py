"""What is allowed in a sweep, but probably not what its author expects."""

from collections.abc import Iterator, Sequence

from evalmill.settings import HarnessSettings
from evalmill.wording import quote
from evalmill_scheduler.spec.fitness import blind_spots
from evalmill_scheduler.spec.parts import named, validator_names
from evalmill_scheduler.spec.sweep import PlannedCell
from evalmill_scheduler.spec.tables import Tables

_HOTTEST = 2


def cautions(tables: Tables, cells: Sequence[PlannedCell]) -> Iterator[str]:
    yield from (note for cell in cells for note in cell.benchmark.notes)
    yield from blind_spots(cells)
    yield from _greedy_repeats(tables, [cell.harness for cell in cells])
    for model in tables.models + tables.helpers:
        hottest = max(point.settings.temperature for point in model.points)
        if hottest > _HOTTEST:
            yield (
                f"{model.place} has temperature {hottest:g}. vLLM refuses more than "
                f"{_HOTTEST}, and such runs fail. Lower it."
            )
    used = {label for cell in cells for label in cell.helpers}
    for helper in tables.helpers:
        if helper.label not in used:
            yield f"no harness names the helper {quote(helper.label)}, so it is never called."
    if any("prompt-examples" in validator_names(c.harness.validators) for c in cells):
        from evalmill.validators.examples import find_examples

        for name, problems in {cell.benchmark.name: cell.problems for cell in cells}.items():
            count = sum(bool(find_examples(each.prompt, each.entry_point)) for each in problems)
            yield (
                f"prompt-examples finds examples in {count:,} of the {len(problems):,} problems "
                f"from {name}{'' if count == len(problems) else ', and none to check the others'}."
            )


def _greedy_repeats(tables: Tables, harnesses: Sequence[HarnessSettings]) -> Iterator[str]:
    repairs = [named(each.repair) for each in harnesses if each.max_attempts > 1]
    resamples = any(name == "resample" and not its.get("temperature") for name, its in repairs)
    for model in tables.models:
        if all(point.settings.temperature for point in model.points):
            continue
        if tables.top.samples > 1:
            yield (
                f"{model.place} takes {tables.top.samples} samples at temperature 0, where they "
                "are all but identical. Set samples = 1, or raise the temperature."
            )
        if any(harness.candidates > 1 for harness in harnesses):
            yield (
                f"{model.place} makes its candidates at temperature 0, where they are all but "
                "identical. Raise the temperature."
            )
        if resamples:
            yield (
                f"resample asks {model.place} again at temperature 0, where it repeats its answer. "
                "Raise the temperature."
            )
