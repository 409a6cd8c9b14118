"""The client's side: a sweep TOML and the files that it names, as one request."""

import gzip
import os
import re
import tomllib
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PrivateAttr

from evalmill.errors import InputError
from evalmill.files.text import read_text
from evalmill.settings import mentions
from evalmill.wording import quote
from evalmill_scheduler.spec import limits
from evalmill_scheduler.spec.assignments import Override
from evalmill_scheduler.spec.earlier import EarlierCell, read_earlier
from evalmill_scheduler.spec.flags import check_complete, with_options, with_rules
from evalmill_scheduler.spec.overrides import Changed, blame, stale_labels, with_overrides
from evalmill_scheduler.spec.selection import is_reserved
from evalmill_scheduler.spec.shape import TOO_DEEP, check_shape
from evalmill_scheduler.spec.tables import GridModel, parse_tables
from evalmill_scheduler.spec.unnamed import with_names, with_stand_ins

_LIKE_A_PATH = re.compile(r"[/\\]|\.(jsonl?|gz|parquet)$")
# tomllib takes time and memory quadratic in the parts of a dotted key.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_ENDLESS_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{2 * limits.MAX_NESTING}}}")
_SYNTAX_FIXES = (
    (r"[“”‘’]", 'Use straight quotes ("), not curly ones.'),
    (r"[\xa0\u200b\u3000]", "It has an invisible or non-breaking space: type the line again."),
    (r"^\s*(```|~~~)", "Remove the Markdown fence above and below the text."),
    (r"^\s*\{", "It looks like JSON, and a sweep is TOML: key = value."),
    (r"^\s*[\w-]+\s*:", "Write key = value, not key: value."),
    (r"^\s*\[\s*(model|harness|helper)\s*\]\s*$", r"For several, write [[\1]] above each."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"=\s*(\d+,\d|\.\d)", "Write a number as 0.5 or 1000, and a list as [1, 2]."),
    (r'=\s*"[^"]*\\', "In \"double quotes\" a backslash is an escape: use 'single quotes'."),
    (r"=\s*(?!true|false)[A-Za-z./~]", 'Put text in "quotes".'),
)


class Submission(BaseModel):
    """A parsed sweep TOML, and its benchmark files under the names that it uses.

    `benchmarks` has the text of the small ones, and `files` the SHA-256 of those sent apart.
    `earlier` has the results in the file that [stop] names. `plugins` has the digest of each
    plugin's code where it was sent from.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    sweep: dict[str, Any]
    benchmarks: dict[str, str] = {}
    files: dict[str, str] = {}
    earlier: list[EarlierCell] = []
    plugins: dict[str, Annotated[str, Field(max_length=64)]] = {}
    # Private, so that no request can name a path.
    _paths: dict[str, Path] = PrivateAttr(default_factory=dict)

    @property
    def paths(self) -> Mapping[str, Path]:
        """Where the files that are not held as text lie on this machine."""
        return self._paths

    def with_paths(self, paths: Mapping[str, Path]) -> Self:
        copy = self.model_copy()
        copy._paths = dict(paths)
        return copy

    def named(self, name_of: Callable[[GridModel], str], file: Path | None = None) -> Self:
        """With the names that were left out: each model's, and the sweep's after its `file`."""
        sweep = self.sweep
        if file and sweep.get("name", "") is None:
            sweep = {**sweep, "name": _default_name(file)}
        return self.model_copy(update={"sweep": with_names(sweep, name_of)})

    def as_json(self) -> dict[str, Any]:
        """Without what is empty and 0.1 did not know, so that the ids of its sweeps stay."""
        empty = {name for name in ("files", "earlier", "plugins") if not getattr(self, name)}
        return self.model_dump(mode="json", exclude=empty)

    def as_request(self) -> dict[str, Any]:
        """What makes it this sweep. [stop] changes no run, and other code is only told of."""
        sweep = {key: value for key, value in self.sweep.items() if key != "stop"}
        return self.model_copy(update={"sweep": sweep, "earlier": [], "plugins": {}}).as_json()


def read_submission(
    path: Path | None,
    rules: str | None = None,
    options: Mapping[str, object] | None = None,
    overrides: Sequence[Override] = (),
    warn: Callable[[str], None] = lambda text: None,
) -> Submission:
    """A sweep TOML, flags, or both. Its tables are checked here too, so no secret is ever sent."""
    text = read_text(path, what="sweep TOML", max_bytes=limits.MAX_SWEEP_BYTES) if path else ""
    changed: Changed = {}
    with _naming_its_source(path, changed):
        sweep = {"name": path and _default_name(path), **_parse_toml(text)}
    if overrides:
        written, (sweep, changed) = sweep, with_overrides(sweep, overrides)
        for label in stale_labels(written, sweep):
            warn(
                f"another model or checkpoint keeps the TOML's label {quote(label)}. Give --label."
            )
    if overrides or path is None:
        check_complete(sweep)
    with _naming_its_source(path, changed):
        names = dict.fromkeys(t.name for t in parse_tables(with_stand_ins(sweep)).benchmarks)
        sweep = with_options(sweep, options) if options else sweep
        sweep = with_rules(sweep, rules) if rules else sweep
        check_shape(sweep)
        # Like a benchmark's, a path that was typed starts from the current folder.
        by_flag = any(o.key in (("stop",), ("stop", "against")) for o in overrides)
        start = path.parent if path and not by_flag else Path()
        earlier = read_earlier(parse_tables(with_stand_ins(sweep)), start)
    texts, paths, room = {}, {}, limits.MAX_UPLOAD_BYTES
    typed = [override.value for override in overrides if override.names_benchmarks]
    for name in names:
        folder = Path() if path is None or mentions(cast(JsonValue, typed), [name]) else path.parent
        if (file := _benchmark_file(name, folder)) is None:
            continue
        if _travels_apart(file, room):
            paths[name] = file
        else:
            texts[name] = read_text(file, what="benchmark file", max_bytes=room)
            room -= len(texts[name].encode())
    return Submission(sweep=sweep, benchmarks=texts, earlier=earlier).with_paths(paths)


@contextmanager
def _naming_its_source(path: Path | None, changed: Changed) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        said = blame(str(error), changed) or (f"{path}: {error}" if path else str(error))
        raise InputError(said) from None


def _default_name(path: Path) -> str:
    return "".join(filter(str.isprintable, path.stem)).strip()[: limits.MAX_NAME_LENGTH] or "sweep"


def _benchmark_file(name: str, folder: Path) -> Path | None:
    """None for a bare word that is no file: the cluster may have a plugin of that name."""
    if is_reserved(name) or "\0" in name:
        return None
    file = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)
    return file if _LIKE_A_PATH.search(name) or os.path.isfile(file) else None  # noqa: PTH113


def _travels_apart(file: Path, room: int) -> bool:
    """It is Parquet, or its text needs more than `room`. `read_text` names any fault."""
    with suppress(OSError, EOFError, zlib.error):
        if not file.is_file():
            return False
        with file.open("rb") as opened:
            if (head := opened.read(4)) == b"PAR1" or file.stat().st_size > room:
                return True
        if head.startswith(b"\x1f\x8b"):
            with gzip.open(file) as unpacked:
                return unpacked.seek(room + 1) > room
    return False


def _parse_toml(text: str) -> dict[str, Any]:
    if _ENDLESS_KEY.search(text):
        raise InputError(TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}. {_syntax_fix(text, error)}") from None
    except ValueError:
        raise InputError("a number has thousands of digits. Use one below 2^63.") from None


def _syntax_fix(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Advice on the faulty line, which is not shown, because it may hold a key."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    if "overwrite a value" in str(error) and "=" in line:
        return "The key is given twice: remove one."
    for pattern, fix in _SYNTAX_FIXES:
        if found := re.search(pattern, line[:500]):
            return found.expand(fix)
    return "Check the quotes and brackets there."
