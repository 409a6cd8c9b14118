"""The names of curves and metrics. Each depends on one cell alone, so separate commands agree."""

import json
import re

from evalmill.analysis.conduct import Conduct
from evalmill.analysis.labels import column_of, row_of, without_step
from evalmill.analysis.leaderboard import CellScores
from evalmill.benchmarks import NAMED
from evalmill.hashing import content_hash
from evalmill.sweepfile.records import Cell
from evalmill.wording import cut, plain

_LONGEST_SLUG = 50
_PLAIN = re.compile(r"[A-Za-z0-9_-]+(?<!_plus)\+?")
_OF_A_CHECKPOINT = {"name", "step", "revision", "prices"}
_ALWAYS_SHOWN = ("temperature", "top_p", "max_tokens")


def slug(text: str, *hidden: object) -> str:
    """Valid in both trackers. Where it would lose anything, a hash keeps it from another's."""
    word = re.sub(r"[^A-Za-z0-9_-]+", "_", text.replace("+", "_plus"))[:_LONGEST_SLUG]
    if _PLAIN.fullmatch(text) and len(word) < _LONGEST_SLUG and not any(hidden):
        return word
    return f"{word}-{content_hash(text, *hidden)[:8]}"


def benchmark_slug(scores: CellScores) -> str:
    """Other rules, options or problems make another metric, and never a bend in this one."""
    cell = scores.cell
    subset = sorted(cell.problems) if len(cell.problems) < cell.benchmark_size else []
    rules = "" if scores.rules == "authors" else scores.rules
    words = [column_of(cell), f"{len(subset)}_of_{cell.benchmark_size}" * bool(subset), rules]
    # A file of one's own may be edited and keep its name, and an import may be of any release.
    published = cell.benchmark in NAMED or cell.benchmark_origin
    edition = "" if published else cell.benchmark_digest or sorted(cell.problems)
    return slug("-".join(filter(None, words)), cell.benchmark_options, subset, rules, edition)


def curve_name(cell: Cell) -> str:
    """Without a step, the label. With one, the model's name less any mention of that step."""
    if cell.step is None:
        return cut(plain(row_of(cell)))
    name = cell.model.name if cell.model else row_of(cell)
    return plain(without_step(name, cell.step))[-200:] or "checkpoints"


def curve_settings(cell: Cell) -> dict[str, object]:
    """What a curve holds fixed. Defaults are left out, so that a new setting splits no curve."""
    if cell.model is None:
        return {}
    settings = {name: getattr(cell.model, name) for name in _ALWAYS_SHOWN}
    settings |= cell.model.model_dump(mode="json", exclude=_OF_A_CHECKPOINT, exclude_defaults=True)
    if cell.step is None and cell.model.revision:
        settings["revision"] = cell.model.revision
    if cell.harness and not Conduct.of(cell).is_plain:
        settings |= cell.harness.model_dump(mode="json", exclude_defaults=True)
    return settings


def shown(settings: dict[str, object]) -> dict[str, str]:
    """Prompts and request bodies are long and may be private, so only their hash is sent."""
    return {
        name: json.dumps(value) if isinstance(value, int | float) else _word(value)
        for name, value in settings.items()
    }


def _word(value: object) -> str:
    short = isinstance(value, str) and re.fullmatch(r"[\w.-]{1,64}", value)
    return str(value) if short else f"#{content_hash(value)[:8]}"
