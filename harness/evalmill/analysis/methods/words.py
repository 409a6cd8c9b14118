"""Which method wins at which budget, and what a reader must know before trusting that."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from evalmill.analysis import formatting, tiers
from evalmill.analysis.methods.checks import BASE_TESTS, NO_CHECK, Checks
from evalmill.analysis.methods.contests import Contest
from evalmill.analysis.methods.curve import Curve, Line, Point
from evalmill.analysis.strategy import STEERED_MARK
from evalmill.wording import counted, some_of

_MOST_NAMES = 6
_NEARLY_EQUAL = 0.9
_Entry = tuple[Line, Point, Contest]


def method_name(line: Line) -> str:
    return line.method + f" {STEERED_MARK}" * line.checks.hidden


def control_name(curve: Curve, checks: Checks) -> str:
    which = f" with {checks.name}" * (len(curve.controls) > 1)
    return f"asking again{which}" + f" {STEERED_MARK}" * checks.hidden


def conclusion(curve: Curve) -> str:
    return " ".join(filter(None, conclusion_parts(curve)))


def conclusion_parts(curve: Curve) -> tuple[str, str]:
    """Who wins, and how the others fare."""
    if not curve.lines:
        why = "the server gave no token counts" if curve.uncounted else "no run counts yet"
        return f"Methods cannot be compared at equal tokens, as {why}.", ""
    entries = sorted(_entries(curve), key=lambda entry: entry[1].tokens)
    ruled = {
        verdict: [entry for entry in entries if entry[2].verdict == verdict]
        for verdict in ("better", "worse", "unclear", "needs_samples")
    }
    leading = [entry for entry in ruled["better"] if entry[1].leads]
    sentences = [
        *_leaders(curve, [entry for entry in leading if not entry[0].checks.hidden]),
        *_leaders(curve, [entry for entry in leading if entry[0].checks.hidden]),
    ]
    first = max(len(sentences), 1)
    leaders = {line.method for line, _, _ in leading}
    if rest := [entry for entry in ruled["better"] if entry[0].method not in leaders]:
        sentences.append(f"Asking again {'also ' * bool(leading)}loses to {_methods(rest)}.")
    if not ruled["better"] and not ruled["needs_samples"]:
        sentences.append(_no_winner(curve, ruled["unclear"]))
    if worse := ruled["worse"]:
        sentences.append(f"Asking again beats {_methods(worse)}.")
    if unsettled := ruled["needs_samples"]:
        sentences.append(
            f"Whether asking again loses to {_methods(unsettled)} at equal tokens is unknown: "
            f"{_shortage(curve, unsettled)}."
        )
    return " ".join(sentences[:first]), " ".join(sentences[first:])


def _entries(curve: Curve) -> Iterator[_Entry]:
    for line in curve.lines:
        yield from ((line, point, point.contest) for point in line.points)


def _leaders(curve: Curve, leading: Sequence[_Entry]) -> Iterator[str]:
    """A sentence for each stretch of budgets with one leader, on its evidence at the largest."""
    for _, group in groupby(leading, lambda entry: (entry[0].method, bool(entry[1].tied))):
        stretch = list(group)
        line, point, contest = stretch[-1]
        low, high = formatting.interval(*_ends(contest), sign=True)
        where = f" at {formatting.tokens(point.tokens)}" * (len(stretch) > 1)
        evidence = f"{formatting.signed(contest.gain.mean)}{where}, 95% interval {low} to {high}"
        beats = f"beats {control_name(curve, line.checks)} ({evidence})"
        if point.tied:
            marked = {each.method: method_name(each) for each in curve.lines}
            tied = _listed(marked.get(name, name) for name in point.tied)
            claim = f"leads: it {beats}, but cannot be told from {tied}"
        else:
            claim = f"wins: it {beats}" + " and every other method" * _has_rivals(curve, line)
        yield f"At {_tokens(stretch)} tokens a run, {method_name(line)} {claim}."


def _has_rivals(curve: Curve, line: Line) -> bool:
    return any(e is not line and (line.checks.hidden or not e.checks.hidden) for e in curve.lines)


def _ends(contest: Contest) -> tuple[float, float]:
    return contest.gain.corrected.low, contest.gain.corrected.high


def _no_winner(curve: Curve, unclear: Sequence[_Entry]) -> str:
    sentence = f"No method beats asking again at equal tokens{tiers.on_tests(curve.tiers)}"
    if not unclear:
        return f"{sentence}."
    widest = max((contest.gain for _, _, contest in unclear), key=lambda gain: gain.detectable)
    return f"{sentence}; {formatting.could_be_missed(widest, 'a gain')}."


def _shortage(curve: Curve, entries: Sequence[_Entry]) -> str:
    if curve.greedy:
        return "at temperature 0 it has only one answer to a problem"
    contests = [contest for _, _, contest in entries]
    if not (needed := max(each.samples_needed or 0 for each in contests)):
        return "missing runs leave some problems too few samples"
    had = counted(max(each.samples for each in contests), "sample")
    return f"it ran out at {had} a problem, and needs at least {needed:,}"


def _methods(entries: Sequence[_Entry]) -> str:
    """With the tokens of one that is meant at only some of its budgets."""

    def named(line: Line) -> str:
        its = [entry for entry in entries if entry[0] is line]
        return method_name(line) + f" (at {_tokens(its)} tokens)" * (len(its) < len(line.points))

    return _listed(map(named, {line.method: line for line, _, _ in entries}.values()))


def _tokens(entries: Sequence[_Entry]) -> str:
    ends = (formatting.tokens(entries[place][1].tokens) for place in (0, -1))
    return " to ".join(dict.fromkeys(ends))


def _listed(names: Iterable[str]) -> str:
    return some_of(list(names), _MOST_NAMES)


def notes(curve: Curve) -> list[str]:
    """How the control was made."""
    if not curve.lines:
        return []
    tests = "the base tests" if "plus" in curve.tiers else "the tests"
    kept = " or ".join(tests if each == BASE_TESTS else each.name for each in curve.controls)
    found = [
        f"Asking again stops at the first answer accepted by {kept}, and has as many tries as "
        "the method's tokens buy. Its differences are paired by problem"
        + f", and corrected for {curve.comparisons} comparisons" * (curve.comparisons > 1)
        + "."
    ]
    if list(curve.controls) == [NO_CHECK]:
        found[0] = "With no check to keep an answer by, asking again is one sample."
    elif len(curve.controls) > 1:
        for checks in curve.controls:
            its = _listed(method_name(line) for line in curve.lines if line.checks == checks)
            found.append(f"The control of {its} is {control_name(curve, checks)}.")
    for cell in dict.fromkeys(c.measured_by for _, _, c in _entries(curve) if c.measured_by):
        found.append(f"Where the first answers run out, the cell {cell} is the control.")
    if blind := [
        f"{line.method} by {formatting.with_interval(gain, se=False)}"
        for line in curve.lines
        if (gain := line.points[-1].over_one_sample)
    ]:
        found.append(
            f"For a user without {tests}, the control is one sample. The methods that do "
            f"without them differ from it, at their largest budgets: {_listed(blind)}."
        )
    if any(line.checks.hidden for line in curve.lines):
        found.append(f"{STEERED_MARK} The hidden tests that score it also steered it.")
    return found


def _lacked_much(point: Point, contest: Contest) -> bool:
    """A control that wins with fewer tokens needs no more."""
    far = contest.verdict == "unclear" and contest.tokens < _NEARLY_EQUAL * point.tokens
    return contest.ran_out and (far or contest.verdict == "needs_samples")


def cautions(curve: Curve) -> list[str]:
    found = []
    if short := [entry for entry in _entries(curve) if _lacked_much(*entry[1:])]:
        needed = max(contest.samples_needed or 0 for _, _, contest in short)
        names = _listed(dict.fromkeys(method_name(line) for line, _, _ in short))
        fix = (
            f"For equal tokens, raise samples to give each problem {needed:,} first answers or "
            "more, or add a resample harness with that many attempts."
        )
        if curve.greedy:
            fix = (
                "At temperature 0 it would only repeat itself, so set a temperature and more "
                f"samples, or add a resample harness with a temperature and {needed:,} attempts."
            )
        found.append(
            f"Asking again ran out of samples before it had spent as much as {names}. {fix}"
        )
    if curve.lines and curve.uncounted:
        found.append(f"Left out for lack of token counts: {_listed(curve.uncounted)}.")
    if curve.lines and curve.missing_runs:
        found.append(f"The curve lacks {counted(curve.missing_runs, 'run')}, not counted as wrong.")
    if curve.lines and curve.stopped:
        found.append(
            "A stopped cell has fewer problems than the others, so go by the paired differences."
        )
    return found
