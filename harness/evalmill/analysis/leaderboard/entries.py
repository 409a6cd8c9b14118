"""Which cells belong to one model, in whatever files they are, and what each model is called."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from evalmill.analysis.labels import row_of, without_step
from evalmill.analysis.leaderboard.board import Column, Entry
from evalmill.analysis.leaderboard.cells import CellScores
from evalmill.analysis.leaderboard.naming import unique_names
from evalmill.settings import Part


def entries_of(cells: Sequence[CellScores], columns: Sequence[Column]) -> list[Entry]:
    """In the order of the files, and not yet ranked."""
    column = {scores: each.name for each in columns for scores in each.cells}
    alike: defaultdict[tuple[object, ...], list[CellScores]] = defaultdict(list)
    for scores in cells:
        alike[_identity(scores)].append(scores)
    groups = [group for some in alike.values() for group in _by_file_if_repeated(some, column)]
    firsts = [group[0] for group in groups]
    labels = unique_names(firsts, lambda each: row_of(each.cell), _DETAILS)
    return [
        Entry(label, group[0].cell.step, series, {column[each]: each for each in group})
        for label, series, group in zip(labels, _series(firsts), groups, strict=True)
    ]


def _identity(scores: CellScores) -> tuple[object, ...]:
    cell, model = scores.cell, scores.cell.model
    if model is None:
        return row_of(cell), cell.step
    # With nothing else to go by, a name may have been served with other weights.
    unnamed = cell.step is None and model.revision is None and row_of(cell) == model.name
    served = scores.info.versions.get(f"model {model.name}") if unnamed else None
    return row_of(cell), cell.step, model.revision, served


def _by_file_if_repeated(
    cells: Sequence[CellScores], column: dict[CellScores, str]
) -> Iterator[list[CellScores]]:
    """Two files with one benchmark are two evaluations, of which no average may count both."""
    files: defaultdict[object, set[str]] = defaultdict(set)
    by_file: defaultdict[str, list[CellScores]] = defaultdict(list)
    for each in cells:
        files[each.cell.benchmark, str(each.cell.benchmark_options)].add(each.source)
        files[column[each]].add(each.source)
        by_file[each.source].append(each)
    if all(len(sources) == 1 for sources in files.values()):
        yield list(cells)
    else:
        yield from by_file.values()


def _series(firsts: Sequence[CellScores]) -> list[str]:
    """A name for each one's curve, from the settings that differ at one step."""
    facts = [_facts(each) for each in firsts]
    at_step: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
    keys = list(dict.fromkeys(key for each in facts for key in each))
    for scores, its in zip(firsts, facts, strict=True):
        for key in keys if scores.cell.step is not None else ():
            at_step[scores.cell.step or 0, key].add(its.get(key, ""))
    telling = {key for (_, key), values in at_step.items() if len(values) > 1}
    return [" ".join(its[key] for key in its if key in telling) for its in facts]


def _facts(scores: CellScores) -> dict[str, str]:
    model, harness = scores.cell.model, scores.cell.harness
    name, step = model.name if model else row_of(scores.cell), scores.cell.step
    facts = {"name": name if step is None else without_step(name, step)}
    if model is None:
        return facts
    facts |= {k: f"{k}={getattr(model, k):g}" for k in ("temperature", "top_p", "max_tokens")}
    if harness and harness.max_attempts > 1:
        facts["repair"] = _name(harness.repair)
        facts["attempts"] = f"max_attempts={harness.max_attempts}"
    if harness and harness.candidates > 1:
        facts["select"] = f"select={_name(harness.select or 'verdict')}"
        facts["candidates"] = f"candidates={harness.candidates}"
    return facts


def _name(part: Part) -> str:
    return str(part.get("name") if isinstance(part, dict) else part)


def _revision(scores: CellScores) -> str:
    model = scores.cell.model
    return f"revision={model.revision}" if model and model.revision else ""


_DETAILS: tuple[Callable[[CellScores], str], ...] = (
    lambda each: "" if each.cell.step is None else f"step={each.cell.step}",
    _revision,
    lambda each: f"({each.source})",
)
