"""`--thinking` on a sweep file: which stored replies are read again, and what the file says."""

from dataclasses import replace

from evalmill.languages.thinking import put_together, set_apart
from evalmill.reply import Reply
from evalmill.settings import ModelSettings, mentions
from evalmill.sweepfile.records import AttemptRecord, Cell, SweepInfo

# A cell of samples has no model whose settings could say it.
_NOTE = "Graded with --thinking: a reply that never closes its thinking has no answer."


def noted(info: SweepInfo, thinking: bool | None) -> SweepInfo:
    if thinking is None:
        return info
    others = tuple(note for note in info.notes if note != _NOTE)
    return replace(info, notes=(*others, _NOTE) if thinking else others)


def with_thinking(cell: Cell, thinking: bool | None) -> Cell:
    if thinking is None or cell.model is None:
        return cell
    return replace(cell, model=cell.model.model_copy(update={"thinking": thinking}))


def read_again(cell: Cell, attempt: AttemptRecord, thinking: bool | None) -> Reply:
    """The flag speaks of the cell's own model, and a file does not say who wrote a repair."""
    authors = _authors(cell, attempt)
    markers = [pair for model in authors for pair in model.reasoning_markers]
    as_stored = thinking is None or (cell.model and cell.model.thinking == thinking)
    if as_stored or any(helper.thinking != thinking for helper in authors[1:]):
        # A file of an earlier release has replies that were never split.
        return set_apart(attempt.reply, False, markers)
    return set_apart(put_together(attempt.reply), bool(thinking), markers)


def _authors(cell: Cell, attempt: AttemptRecord) -> list[ModelSettings]:
    """The models that may have written it, with the cell's own first."""
    if cell.model is None:
        return []
    repair = cell.harness.repair if cell.harness and attempt.number > 1 else None
    helpers = (model for label, model in cell.helpers.items() if mentions(repair, {label}))
    return [cell.model, *helpers]
