"""Made-up runs with candidates, and with calls that are no attempts."""

from dataclasses import replace

from evalmill.analysis.results import CellResults
from evalmill.reply import Reply
from evalmill.settings import HarnessSettings
from evalmill.sweepfile.records import CallRecord, RunRecord
from tests.support.made_sweeps import make_results
from tests.support.made_traces import make_candidates


def make_selection(table, *, attempts=1, select="agreement", steered=(), **fields):
    """As `make_results`, with a bar between a run's candidates and a star after the chosen one."""
    count = table[0].split()[0].count("|") + 1
    harness = HarnessSettings(max_attempts=attempts, candidates=count, select=select)
    cell = make_results([" ".join("P" for _ in row.split()) for row in table], **fields).cell
    runs = [
        replace(_run(problem, sample, word), steered=steered)
        for problem, row in zip(cell.problems, table, strict=True)
        for sample, word in enumerate(row.split())
    ]
    return CellResults.of(replace(cell, harness=harness, method="made-up"), runs)


def _run(problem, sample, word):
    standings = ["*" in letters for letters in word.split("|")]
    run = make_candidates(word.replace("*", "").replace("|", " "), standings)
    return RunRecord(problem, sample, run.attempts, run.chosen)


def with_runs(results, **changes):
    return CellResults.of(results.cell, (replace(run, **changes) for run in results.all_runs()))


def with_call(results, node, attempt, tokens, **reply):
    """One more call in every run, which takes a second and a cent."""
    key = {"Prepare": "once/a/b", "Select": "select/b"}.get(node, f"{attempt}/{node.lower()}/b")
    call = CallRecord(key, attempt, node, "", "", Reply("", 0, tokens, cost=0.01, **reply), 1.0)

    def paying(each):
        return replace(each, usage=each.usage + call.reply.usage, seconds=each.seconds + 1)

    def changed(run):
        attempts = tuple(paying(a) if a.number == attempt else a for a in run.attempts)
        return replace(run, attempts=attempts, calls=(*run.calls, call))

    return CellResults.of(results.cell, map(changed, results.all_runs()))
