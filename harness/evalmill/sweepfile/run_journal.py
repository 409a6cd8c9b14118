"""What a finished run keeps of its journal, and the journal that this gives back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from evalmill.loop import keys
from evalmill.loop.journal import Entry
from evalmill.reply import Usage
from evalmill.sweepfile.records import AttemptRecord, CallRecord, RunRecord

_ORDER = ("Prepare", "Repair", "Generate", "Validate", "Select")


def by_candidate(run: RunRecord) -> list[list[AttemptRecord]]:
    """Each candidate's attempts. A run without selection has one candidate."""
    chains = defaultdict[int, list[AttemptRecord]](list)
    for attempt in run.attempts:
        chains[attempt.candidate].append(attempt)
    return list(chains.values())


def with_journal(run: RunRecord, entries: Iterable[Entry]) -> RunRecord:
    """With its calls, the tests that steered it, and who made and paid for each attempt."""
    entries, chains = sorted(entries, key=lambda entry: entry.key), by_candidate(run)
    replies = [entry for entry in entries if entry.reply is not None]
    # An agent that made calls of its own is no call itself.
    outer = {entry.key[:end] for entry in replies for end in _slashes(entry.key)}
    names = {entry.key: entry.about for entry in replies}
    made: dict[int, Entry] = {}
    calls = []
    for entry in replies:
        place = keys.place_of(entry.key)
        if place is None or (attempt := _paid_for(run, chains, place)) is None:
            continue
        assert entry.reply is not None
        answers = place.node == "Generate" and not place.inner
        if answers and entry.reply.text == attempt.reply.text and attempt.number not in made:
            made[attempt.number] = entry
        elif entry.key not in outer:
            texts, source = (entry.prompt or "", entry.reply), (entry.model, entry.borrowed)
            about = (entry.key, attempt.number, place.node, _name(entry, names))
            calls.append(CallRecord(*about, *texts, entry.seconds, *source))
    attempts = (
        replace(each, model=entry.model, borrowed=entry.borrowed)
        if (entry := made.get(each.number))  # type: ignore[assignment]
        else each
        for each in run.attempts
    )
    marks = (entry.key for entry in entries if entry.key.startswith(keys.STEERED))
    return replace(
        run,
        attempts=tuple(attempts),
        calls=tuple(sorted(calls, key=lambda call: (call.attempt, _ORDER.index(call.node)))),
        steered=tuple(key.removeprefix(keys.STEERED) for key in marks),
    )


def journal_of(run: RunRecord) -> list[Entry]:
    """Its replies under the keys that they had, and no verdict. The run must have its texts."""
    entries = [Entry(keys.STEERED + use, 0.0) for use in run.steered]
    for call in run.calls:
        entry = Entry(call.key, call.seconds, call.reply, prompt=call.prompt, about=call.name)
        entries.append(replace(entry, model=call.model, borrowed=call.borrowed))
    taken = {call.key for call in run.calls}
    wrapped = {call.attempt for call in run.calls if is_inside_generate(call)}
    # The first, since one that halted has the number of the attempt before it.
    steps = {step.attempt: step for step in reversed(run.path) if step.node == "Generate"}
    for chain in by_candidate(run):
        for number, attempt in enumerate(chain, 1):
            # The agent's own calls give such a repair again, whichever of several it was.
            if number > 1 and attempt.number in wrapped:
                continue
            stem = f"{keys.candidate_prefix(attempt.candidate)}{number}/generate"
            names = (f"{stem}.{n}" if n > 1 else stem for n in count(1))
            key, step = next(n for n in names if n not in taken), steps.get(attempt.number)
            entry = Entry(key, step.seconds if step else 0.0, attempt.reply)
            prompt = attempt.prompt if number > 1 else None
            entries.append(
                replace(entry, prompt=prompt, model=attempt.model, borrowed=attempt.borrowed)
            )
    return entries


def borrowed_usage(run: RunRecord, attempt: AttemptRecord) -> Usage:
    """The part of an attempt's usage that the server billed to another run."""
    usage = attempt.reply.usage if attempt.borrowed else Usage()
    for call in run.calls:
        counted = attempt.borrowed and is_inside_generate(call)
        if call.attempt == attempt.number and call.borrowed and not counted:
            usage += call.reply.usage
    return usage


def is_inside_generate(call: CallRecord) -> bool:
    place = keys.place_of(call.key)
    return place is not None and place.node == "Generate" and place.inner


def _paid_for(
    run: RunRecord, chains: Sequence[Sequence[AttemptRecord]], place: keys.Place
) -> AttemptRecord | None:
    """The attempt whose usage has the call. None if the run never came to that place."""
    if place.node == "Select":
        return run.attempts[-1]
    if place.candidate > len(chains):
        return None
    chain = chains[place.candidate - 1]
    if place.attempt <= len(chain):
        return chain[place.attempt - 1]
    # A repair that found no room has still paid for its reflection.
    tried = any(step.node == "Repair" and step.attempt == chain[-1].number for step in run.path)
    return chain[-1] if tried and place.attempt == len(chain) + 1 else None


def _name(entry: Entry, names: Mapping[str, str]) -> str:
    """An agent's calls also go by the name under which the agent was asked."""
    outer = " ".join(filter(None, (names.get(entry.key[:end]) for end in _slashes(entry.key))))
    # One that comes from a finished run has its whole name already.
    if not outer or f"{entry.about} ".startswith(f"{outer} "):
        return entry.about
    return f"{outer} {entry.about}".rstrip()


def _slashes(key: str) -> Iterator[int]:
    return (at for at, character in enumerate(key) if character == "/")
