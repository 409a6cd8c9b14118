"""The commented TOML that `evalmill init` writes."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from evalmill.files.toml_text import toml_pair
from evalmill_scheduler.spec.assignments import Override
from evalmill_scheduler.spec.submission import read_submission

_HEAD = """\
# A sweep: `evalmill run` makes it here, and `evalmill submit` on a cluster. Flags override it, as
# in --step 4000 or --set model.top_p=0.9. Remove the # before a key, and its [table], to use it.
"""
# By table and key: an example, and what it means.
_KEYS: dict[str, dict[str, tuple[object, str]]] = {
    "": {
        "benchmark": ("starter", "Names from `evalmill benchmarks`, or files."),
        "samples": (5, "Runs for each problem. The default is 1."),
        "limit": (10, "Only the first problems of each benchmark."),
        "seed": (0, "Of the requests, and of the problems' order."),
    },
    "model": {
        "url": ("http://localhost:8000/v1", 'Or endpoint = "NAME", for a registered server.'),
        "name": ("policy", "The server's name for it. Needed if it has several."),
        "api_key_env": ("MY_API_KEY", "The variable that holds the server's key."),
        "label": ("my-run", "What reports call it. Changing it repeats nothing."),
        "step": (4000, "Tells checkpoints of one name apart, as revision does."),
        "api": ("chat", '"completions" for a base model.'),
        "temperature": (0.2, "A list, such as [0.2, 0.8], makes a cell for each."),
        "max_tokens": (768, "The longest reply. Raise it for a model that reasons."),
    },
    "harness": {
        "max_attempts": (3, "With this table, a failing answer is repaired."),
        "validators": (["base-tests"], "The checks that an attempt must pass."),
        "repair": ("feedback", "How the next attempt is made."),
        "candidates": (4, "Each is such a loop. Any key here may be a list: an axis."),
        "select": ("agreement", "How one of the candidates is picked."),
    },
    "budget": {"tokens": (10_000_000, "The sweep pauses here, and keeps what it has.")},
}
_COMMENT_COLUMN = 36


def sweep_text(overrides: Sequence[Override], folder: Path) -> str:
    """A checked sweep with what the flags say, for a file in that folder."""
    defaults = [Override("--benchmark", ("benchmark",), ["starter"])]
    if not any(o.key[0] == "model" and o.key[-1] in ("url", "endpoint") for o in overrides):
        defaults.append(Override("--model-url", ("model", "url"), _KEYS["model"]["url"][0]))
    submission = read_submission(None, overrides=[*defaults, *overrides])
    sweep = {key: value for key, value in submission.sweep.items() if value is not None}
    if folder.resolve() != Path.cwd():
        files = {*submission.benchmarks, *submission.paths}
        sweep["benchmark"] = _seen_from(folder, sweep["benchmark"], files)
        if submission.earlier:
            sweep["stop"] = _seen_from(folder, sweep["stop"], [sweep["stop"]["against"]])
    return _HEAD + "".join(f"{line}\n" for line in _lines(sweep))


def _seen_from(folder: Path, value: Any, files: Collection[str]) -> Any:
    """A flag's path starts at the current folder, and a TOML's at its own."""
    if isinstance(value, list):
        return [_seen_from(folder, item, files) for item in value]
    if isinstance(value, dict):
        named = value.keys() & {"name", "against"}
        return value | {key: _seen_from(folder, value[key], files) for key in named}
    if value not in files or value.startswith(("/", "~")):
        return value
    relative = os.path.relpath(value, folder.resolve())
    return relative if "/" in relative else f"./{relative}"


def _lines(sweep: dict[str, Any]) -> Iterator[str]:
    tables = {k: v for k, v in sweep.items() if isinstance(v, dict) and k != "benchmark"}
    top = {key: value for key, value in sweep.items() if key not in tables}
    for name in dict.fromkeys([*_KEYS, *tables]):
        if name in top:
            continue
        given, known = tables.get(name, {}) if name else top, _KEYS.get(name, {})
        yield ""
        if name:
            yield f"[{name}]" if name in tables else f"# [{name}]"
        for key in dict.fromkeys([*known, *given]):
            example, meaning = known.get(key, (None, ""))
            line = "# " * (key not in given) + toml_pair(key, given.get(key, example))
            yield f"{line:<{_COMMENT_COLUMN}}  # {meaning}" if meaning else line
