"""When each warning is given, and its words. A message says only what was seen."""

from collections.abc import Callable
from dataclasses import dataclass

from evalmill.analysis.warnings.asked import temperature_of, token_limit_of
from evalmill.analysis.warnings.tally import SHARE, Tally
from evalmill.sweepfile.signs import Name
from evalmill.wording import counted, quote

_MOST_NAMED = 5
_ROOM = "raise max_tokens, with a context that holds it"
# A base model now and then skips the function and starts another, which is rightly stopped.
_SHARE_OF_COMPLETIONS = 0.1

_Found = tuple[int, str, str] | None


@dataclass(frozen=True)
class CellWarning:
    """`message` says what was seen, `count` times, and `fix` what to do."""

    code: str
    count: int
    message: str
    fix: str


def warnings_of(tally: Tally) -> list[CellWarning]:
    return [CellWarning(code, *found) for code, rule in _RULES.items() if (found := rule(tally))]


def lost_repairs(tally: Tally) -> str:
    """A clause, or nothing."""
    never, short = tally.repairs_never_made, tally.repairs_cut_short
    parts = [
        f"{counted(count, 'repair')} {'was' if count == 1 else 'were'} {what}"
        for count, what in ((never, "never made"), (short, "cut short"))
        if count
    ]
    return f"{' and '.join(parts)}, for lack of room in the model's context" if parts else ""


def _of_replies(tally: Tally, count: int) -> str:
    return f"{count:,} of {counted(tally.replies, 'reply', 'replies')}"


def _truncated(tally: Tally) -> _Found:
    count = tally.seen["truncated"] + tally.seen["repair_truncated"] - tally.repairs_cut_short
    if not tally.is_enough(count):
        return None
    limit, early = token_limit_of(tally.cell), tally.cut_early
    said = f"{_of_replies(tally, count)} {'was' if count == 1 else 'were'} cut off and did not pass"
    if limit is None and tally.cell.model:
        return count, f"{said}.", "Send a large max_tokens: without one, the server chooses."
    if not early:
        return count, f"{said}.", f"Raise max_tokens{f', which is {limit:,}' if limit else ''}."
    said += f", {early:,} of them before max_tokens ({limit:,})."
    context = "Serve the model with a longer context, or lift the server's own cap on a reply"
    rest = ": a higher max_tokens will not help" if early == count else ", and raise max_tokens"
    return count, said, f"{context}{rest}."


def _repairs_not_made(tally: Tally) -> _Found:
    if not (lost := lost_repairs(tally)):
        return None
    fix = "Serve the model with a longer context: a repair holds the task and two replies."
    return tally.repairs_never_made + tally.repairs_cut_short, f"{lost}.", fix


def _selections_not_made(tally: Tally) -> _Found:
    if not (count := tally.seen["selection_refused"]):
        return None
    said = f"In {counted(count, 'run')} the selector's call had no room, so candidate 1 was kept."
    return count, said, "Serve the model with a longer context, or use fewer candidates."


def _cut_by_stop(tally: Tally) -> _Found:
    if not (stops := tally.user_stops):
        return None
    if tally.seen["stopped"]:
        count, stops = tally.stops.total(), tuple(sorted(tally.stops))
        how = "ended at a stop string before the code was written"
    else:
        # Prose that ends in a full stop is whole, unless a stop string lies between it and code.
        between = any(not each.strip() or each.strip().startswith("```") for each in stops)
        count = tally.seen["broken_off"] + tally.seen["no_code"] * between
        how = "ended before the code was written, probably at a stop string"
    continues = tally.cell.model and tally.cell.model.api == "completions"
    if not tally.is_enough(count, _SHARE_OF_COMPLETIONS if continues else SHARE):
        return None
    named = ", ".join(map(quote, stops[:_MOST_NAMED])) + ", ..." * (len(stops) > _MOST_NAMED)
    fix = "Remove `stop`, or keep only strings that come after the code."
    return count, f"{_of_replies(tally, count)} {how}: {named}.", fix


def _answer_in_reasoning(tally: Tally) -> _Found:
    if not tally.is_enough(count := tally.seen["answer_in_reasoning"]):
        return None
    return (
        count,
        f"{_of_replies(tally, count)} ended normally with empty content, and text only in the "
        "reasoning field, which is never graded.",
        "Give the server the reasoning parser that fits this model's chat template, or none."
        + _or_a_stop(tally),
    )


def _unfinished_reasoning(tally: Tally) -> _Found:
    fixes: dict[Name, str] = {
        "cut_while_thinking": f"Have it think less, or leave it room to answer: {_ROOM}.",
        "stopped_while_thinking": "Stop strings also end the thinking: set `stop = []`.",
        "thinking_left_open": (
            "If this model does not think, remove `thinking = true` (`grade --no-thinking`); if it "
            f"ends its thinking with another marker, add that to `reasoning_markers`; else {_ROOM}."
            + _or_a_stop(tally)
        ),
    }
    if not tally.is_enough(count := sum(tally.seen[name] for name in fixes)):
        return None
    fix = fixes[max(fixes, key=lambda name: tally.seen[name])]
    return count, f"{_of_replies(tally, count)} ended inside the thinking, with no answer.", fix


def _or_a_stop(tally: Tally) -> str:
    untold = tally.user_stops and not tally.seen["stopped"]
    return " Or a string of `stop` ended the thinking: try without." if untold else ""


def _undecoded_tokens(tally: Tally) -> _Found:
    if not tally.is_enough(count := tally.seen["undecoded"]):
        return None
    return (
        count,
        f"{_of_replies(tally, count)} had undecoded byte-level tokens, such as Ġ and Ċ, in place "
        "of spaces and line ends.",
        "The server's tokenizer is at fault: serve the model with its own tokenizer files, and "
        "check the tokenizer_class in tokenizer_config.json.",
    )


def _identical_samples(tally: Tally) -> _Found:
    if not (repeats := tally.repeats).too_many:
        return None
    said = (
        f"{repeats.count:,} of the {repeats.later:,} samples after a problem's first are "
        "identical to an earlier one"
    )
    fix = "Check that the server follows the temperature and each request's seed, and that no "
    fix += "cache, top_k or top_p leaves it one choice."
    if (temperature := temperature_of(tally.cell)) is None:
        fix = "Unless they were meant to be greedy, sample with a temperature and different seeds."
    else:
        said += f" although temperature is {temperature}"
    selects = tally.cell.harness and tally.cell.harness.candidates > 1
    loss = "there is nothing to select among" if selects else "pass@k means no more than pass@1"
    return repeats.count, f"{said}, so {loss}.", fix


def _missing_package(tally: Tally) -> _Found:
    if not (lacking := tally.packages.lacking()):
        return None
    count = sum(lacking.values())
    names = [f"{name} ({replies:,})" for name, replies in lacking.items()]
    if more := len(names[_MOST_NAMED:]):
        names[_MOST_NAMED:] = [f"and {more:,} more"]
    return (
        count,
        f"{_of_replies(tally, count)} failed on importing what the sandbox lacks: "
        f"{', '.join(names)}.",
        "If the benchmark means to allow a package, and you know it to be real, name it under "
        "`requirements` in the benchmark's file.",
    )


_RULES: dict[str, Callable[[Tally], _Found]] = {
    "truncated": _truncated,
    "repairs_not_made": _repairs_not_made,
    "selections_not_made": _selections_not_made,
    "cut_by_stop": _cut_by_stop,
    "answer_in_reasoning": _answer_in_reasoning,
    "unfinished_reasoning": _unfinished_reasoning,
    "undecoded_tokens": _undecoded_tokens,
    "identical_samples": _identical_samples,
    "missing_package": _missing_package,
}
CODES = tuple(_RULES)
