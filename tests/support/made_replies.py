"""Made-up results whose replies matter, for tests of warnings and of token figures."""

from dataclasses import replace

from evalmill.analysis.results import CellResults
from evalmill.reply import Reply
from evalmill.settings import ModelSettings
from evalmill.sweepfile.records import RunRecord
from evalmill.verdict import Grade
from tests.support.made_sweeps import make_attempt, make_results


def answered(
    text="pass", kind="passed", *, tokens=40, ended="stop", code=None, reason="", **of_the_reply
):
    """An attempt with this reply, after a prompt of 200 tokens."""
    reply, passed = Reply(text, 200, tokens, ended, **of_the_reply), kind == "passed"
    return replace(
        make_attempt(1, "P" if passed else "w"),
        reply=reply,
        usage=reply.usage,
        code=text if code is None else code,
        grade=Grade(passed, passed, kind, reason),
    )


def cut_off(text="def f(", tokens=768, **more):
    return answered(text, "truncated", tokens=tokens, ended="length", **more)


def run_of(problem, sample, *attempts, stop_reason=""):
    numbered = tuple(replace(each, number=number) for number, each in enumerate(attempts, 1))
    return RunRecord(problem, sample, numbered, stop_reason=stop_reason)


def results_of(rows, model=(), **fields):
    """A row for each problem, with the one attempt of each of its runs."""
    settings = None if model is None else ModelSettings(name="m", **dict(model))
    table = [" ".join("P" * len(row)) for row in rows]
    cell = make_results(table, attempts=1, model=settings, **fields).cell
    runs = [
        run_of(problem, sample, attempt)
        for problem, row in zip(cell.problems, rows, strict=True)
        for sample, attempt in enumerate(row)
    ]
    return CellResults.of(cell, runs)
