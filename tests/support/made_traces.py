"""Made-up runs that have candidates, and calls that are no attempts."""

from dataclasses import replace

from evalmill.analysis.results import CellResults
from evalmill.loop.keys import place_of
from evalmill.loop.result import Step
from evalmill.reply import Reply, Usage
from evalmill.settings import HarnessSettings
from evalmill.sweepfile.records import CallRecord, RunRecord
from tests.support.made_sweeps import make_attempt, make_results, make_run


def make_candidates(words, standings, sample=0):
    """`make_candidates("rP w", [1, 0])`: the first of two candidates was repaired, and chosen."""
    attempts, path, ends = [], [], []
    for candidate, (letters, standing) in enumerate(zip(words.split(), standings, strict=True), 1):
        own, start = make_run("T/0", sample, letters), len(attempts)
        for number, letter in enumerate(letters, 1):
            its = float(standing) if number == own.chosen else None
            made = replace(make_attempt(start + number, letter), candidate=candidate, standing=its)
            attempts.append(replace(made, prompt=own.attempts[number - 1].prompt))
        path += [replace(step, attempt=start + step.attempt) for step in own.path]
        ends.append((start + own.chosen, own.degraded, own.stop_reason))
    path.append(Step("Select", len(attempts), 0.5, Usage()))
    end = ends[standings.index(max(standings))]
    return RunRecord("T/0", sample, tuple(attempts), *end, tuple(path))


def make_call(key, attempt, name="", text=None, **fields):
    reply = Reply(text or f"said at {key}", 7, 3, "stop", 0.0001)
    call = CallRecord(key, attempt, place_of(key).node, name, text or f"asked at {key}", reply, 1.0)
    return replace(call, **fields)


def with_calls(run, *calls):
    """Each is counted in its attempt's usage."""

    def charged(attempt):
        own = (call.reply.usage for call in calls if call.attempt == attempt.number)
        return replace(attempt, usage=sum(own, attempt.usage))

    return replace(run, attempts=tuple(map(charged, run.attempts)), calls=calls)


def every_call(text=None):
    """Two candidates, of which the second is repaired by best-of and chosen."""
    run = make_candidates("w rP", [0.25, 1])
    return with_calls(
        replace(run, path=(Step("Prepare", 1, 1.0, Usage(7, 3)), *run.path)),
        make_call("once/tests/0", 1, text or "tests", text, borrowed=True),
        make_call("2/repair/0", 1, "in vain", text),
        make_call("candidate2/2/repair/0", 3, "reflection", text),
        make_call("candidate2/2/generate", 3, "", text, model=text or "large"),
        make_call("candidate2/2/validate.2/0", 3, "judge", text),
        make_call("candidate2/2/validate/0", 3, "judge", text),
        make_call("select/0", 3, "vote", text),
    )


def selecting(*runs, attempts=3, **fields):
    """A cell of one problem, with these runs as its samples."""
    harness = HarnessSettings(max_attempts=attempts, candidates=runs[0].attempts[-1].candidate)
    cell = make_results(["P"], samples=len(runs), harness=harness, **fields).cell
    return CellResults.of(cell, [replace(run, sample=n) for n, run in enumerate(runs)])
