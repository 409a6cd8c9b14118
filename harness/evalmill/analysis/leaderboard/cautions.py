"""What a reader must know before trusting a leaderboard's order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from evalmill.analysis import formatting
from evalmill.analysis.conduct import SEVERAL_CALLS
from evalmill.analysis.doubts import RULES, sets_aside
from evalmill.analysis.labels import column_of
from evalmill.analysis.leaderboard.board import Column, Entry
from evalmill.analysis.leaderboard.cells import CellScores
from evalmill.analysis.leaderboard.ranking import is_judged
from evalmill.analysis.stops import stop_sentence
from evalmill.sweepfile.records import cell_key, sandbox_key
from evalmill.wording import counted, some_of

_UNKNOWN = "unknown"
_MOST_STOPS = 6
_CLEARLY_CHEAPER = 0.8


def cautions(entries: Sequence[Entry], columns: Sequence[Column]) -> list[str]:
    labels = {scores: entry.label for entry in entries for scores in entry.cells.values()}
    found = list(_kept_apart(columns))
    if any(column.in_average for column in columns):
        found += [*_unranked(entries, columns), *_left_out(columns)]
    for column in columns:
        found += [*_stops(column, labels), *_missing(column, labels), *_doubts(column)]
        found += _differences(column, labels)
        found += (note for each in column.cells for note in each.cell.benchmark_notes)
    return list(dict.fromkeys([*_cheaper_tie(entries), *found, *_other_calls(labels)]))


def _cheaper_tie(entries: Sequence[Entry]) -> Iterator[str]:
    """A harness can buy its place with tokens, as no plain model can."""
    best = next((each for each in entries if each.best), None)
    if not best or not best.tokens or all(e.conduct.is_plain for e in best.cells.values()):
        return
    tied = [(e.tokens, e.label) for e in entries if e.tied_with_best and e.tokens]
    tokens, label = min(tied, default=(best.tokens, best.label))
    if tokens <= _CLEARLY_CHEAPER * best.tokens:
        yield (
            f"The ranking ignores tokens: {label} is tied with the best, and takes "
            f"{formatting.tokens(tokens)} a run rather than {formatting.tokens(best.tokens)}."
        )


def _other_calls(labels: Mapping[CellScores, str]) -> Iterator[str]:
    if some := dict.fromkeys(name for e, name in labels.items() if e.conduct.several_calls):
        yield f"An attempt {SEVERAL_CALLS}, in {some_of(list(some))}."
    if some := dict.fromkeys(name for e, name in labels.items() if e.conduct.selector_calls):
        yield f"The selector calls a model too, in {some_of(list(some))}."


def _kept_apart(columns: Sequence[Column]) -> Iterator[str]:
    alike: defaultdict[str, list[Column]] = defaultdict(list)
    for column in columns:
        alike[column_of(column.cells[0].cell)].append(column)
    for name, some in alike.items():
        if len({column.cells[0].rules for column in some}) > 1:
            yield (
                f"{name} was graded under different rules, so those cells are not ranked together. "
                "`evalmill grade --rules` puts a file under the other rules."
            )
        if len({(c.problems, c.cells[0].cell.benchmark_digest) for c in some}) > 1:
            yield (
                f"{name} has different problems in some cells, so they are not ranked together. "
                "`evalmill compare` pairs two on the problems that they have in common."
            )


def _unranked(entries: Sequence[Entry], columns: Sequence[Column]) -> Iterator[str]:
    """One that only lacks an average, for having been stopped, may yet be marked the best."""
    names = [column.name for column in columns if column.in_average]
    labels: defaultdict[str, list[str]] = defaultdict(list)
    for entry in entries if len(entries) > 1 else ():
        if not is_judged(entry, names):
            labels[entry.unranked].append(entry.label)
    yield from (f"Not ranked, as {why}: {some_of(some)}." for why, some in labels.items())


def _left_out(columns: Sequence[Column]) -> Iterator[str]:
    names = [column.name for column in columns if not column.in_average]
    if 0 < len(names) < len(columns):
        yield f"The ranking leaves out {some_of(names)}, which not every model has."


def _stops(column: Column, labels: Mapping[CellScores, str]) -> list[str]:
    """Both cells of a pair may hold its decision. The later one is what was being judged."""
    pairs = {
        frozenset((cell_key(each.info, each.cell), stop.against_key)): (
            f"{labels[each]} on {column.name}, with {each.runs:,} of {each.planned_runs:,} runs. "
            + stop_sentence(stop)
        )
        for each in column.cells
        for stop in each.cell.stops
    }
    if len(pairs) <= _MOST_STOPS:
        return list(pairs.values())
    return [
        f"{len(pairs):,} comparisons on {column.name} were stopped early. --details gives each."
    ]


def _missing(column: Column, labels: Mapping[CellScores, str]) -> Iterator[str]:
    going = [each for each in column.cells if not each.cell.stops]
    if short := [each for each in going if each.runs < each.planned_runs]:
        counts = [
            f"{labels[each]} ({each.planned_runs - each.runs:,} of {each.planned_runs:,}"
            + (f", {len(each.failed):,} failed)" if each.failed else ")")
            for each in short
        ]
        yield (
            f"Runs of {column.name} are missing from {some_of(counts)}. They are left out, never "
            "counted as wrong."
        )
    size = len(column.problems)
    if fewer := [each for each in going if len(each.planned) < size]:
        counts = [f"{labels[each]} ({len(each.planned):,} of {size:,})" for each in fewer]
        yield (
            f"The problems of {column.name} differ, and each pair is tested on those that both "
            f"have: {some_of(counts)}."
        )


def _doubts(column: Column) -> Iterator[str]:
    if problems := {problem for each in column.cells for problem in each.in_doubt}:
        rules = column.cells[0].rules
        fate = f"{'set aside' if sets_aside(rules) else 'counted'} under {RULES[rules]}"
        yield f"{column.name} has {counted(len(problems), 'problem')} in doubt, {fate}."


def _differences(column: Column, labels: Mapping[CellScores, str]) -> Iterator[str]:
    """Within one file they are what its sweep set out to compare."""
    if len({each.source for each in column.cells}) < 2:
        return
    if len({len(each.cell.benchmark_digest) for each in column.cells}) > 1 or not all(
        each.cell.benchmark_digest for each in column.cells
    ):
        yield f"Whether every file has the same {column.name} is unknown: not all record its hash."
    for what, value_of in _SETTINGS.items():
        holders: defaultdict[object, list[CellScores]] = defaultdict(list)
        by_file: defaultdict[str, set[object]] = defaultdict(set)
        for each in column.cells:
            holders[value := value_of(each)].append(each)
            by_file[each.source].add(value)
        if len({frozenset(values) for values in by_file.values()}) > 1:
            usual = max(holders, key=lambda value: (value != _UNKNOWN, len(holders[value])))
            odd = [labels[e] for value, some in holders.items() if value != usual for e in some]
            verb = "may differ" if holders.keys() == {usual, _UNKNOWN} else "differ"
            yield (
                f"On {column.name}, the {what} of {some_of(odd)} {verb} from those of "
                f"{labels[holders[usual][0]]}, which alone can change a score."
            )


def _of_model(*keys: str) -> Callable[[CellScores], object]:
    def value(scores: CellScores) -> object:
        model = scores.cell.model
        return model.model_dump_json(include=set(keys)) if model else _UNKNOWN

    return value


def _grading(scores: CellScores) -> object:
    if scores.info.origin == "imported":
        return _UNKNOWN
    versions = scores.info.versions
    sandbox = versions.get(sandbox_key(scores.cell.environment))
    return scores.cell.grading or scores.info.grading, versions.get("rules"), sandbox


_SETTINGS = {
    "grading rules, limits or sandbox": _grading,
    "prompts": _of_model("api", "system", "prompt", "stop"),
    "sampling settings": _of_model("temperature", "top_p", "max_tokens", "extra_body", "thinking"),
}
