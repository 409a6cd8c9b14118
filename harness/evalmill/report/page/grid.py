"""A cell's problem × sample grid."""

from evalmill.analysis import trace
from evalmill.analysis.as_json import Json
from evalmill.analysis.results import CellResults, outcome
from evalmill.sweepfile.records import RunRecord

_Mark = tuple[trace.Fate, tuple[str, ...]]


def grid_data(results: CellResults) -> Json:
    """A row holds, for each sample, the place of its fate and its kinds of error in `marks`."""
    repairs = not results.conduct.is_plain
    marks: dict[_Mark, int] = {}
    failures = {(each.problem, each.sample): each for each in results.failures}
    ends = dict.fromkeys(results.cell.problems, results.cell.samples or 0)
    for problem, sample in failures:
        ends[problem] = max(ends[problem], sample + 1)
    rows = []
    for problem, end in ends.items():
        runs = {run.sample: run for run in results.runs.get(problem, ())}
        row = []
        for sample in range(max(end, max(runs, default=-1) + 1)):
            fate: trace.Fate = "failed" if (problem, sample) in failures else "unfinished"
            run = runs.get(sample)
            row.append(marks.setdefault(_mark(run, repairs) if run else (fate, ()), len(marks)))
        rows.append(row)
    fates = trace.fate_texts(results.conduct)
    places = {problem: place for place, problem in enumerate(ends)}
    return {
        "fates": fates | {"unfinished": "skipped by the stop"} if results.cell.stops else fates,
        "problems": list(ends),
        "rows": rows,
        "marks": list(marks),
        "failures": {
            f"{places[problem]}-{sample}": f"{each.cause}: {each.detail}"
            for (problem, sample), each in failures.items()
        },
    }


def _mark(run: RunRecord, repairs: bool) -> _Mark:
    kinds = trace.error_kinds(run) if repairs else {outcome(run.attempts[0])} - {"passed"}
    return trace.fate(run, repairs=repairs), tuple(kinds)
