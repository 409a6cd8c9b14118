"""From a benchmark's name or path to its problems."""

import inspect
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from evalmill.benchmarks.evalplus_data import HUMANEVAL, MBPP
from evalmill.benchmarks.file_options import FileOptions
from evalmill.benchmarks.in_language import (
    in_its_own,
    in_language,
    name_in,
    only_python,
    split_language,
)
from evalmill.benchmarks.index import read_file
from evalmill.benchmarks.problem import Benchmark
from evalmill.benchmarks.published import PUBLISHED
from evalmill.benchmarks.reading import Notify, Rows, read_rows
from evalmill.benchmarks.shapes.evalplus import EVALPLUS, problem_of
from evalmill.benchmarks.store import TestStore
from evalmill.errors import EvalmillError, InputError
from evalmill.files.json_records import Record
from evalmill.languages import PYTHON
from evalmill.plugins import registry
from evalmill.plugins.parts import checked_options
from evalmill.wording import did_you_mean

humaneval_plus, mbpp_plus = HUMANEVAL.path, MBPP.path


def starter() -> Benchmark:
    text = Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
    records = (Record("starter benchmark", 0, table) for table in tomllib.loads(text)["problem"])
    return Benchmark("starter", tuple(map(problem_of, records)), shape=EVALPLUS.name)


# These are entry points too. Naming them here saves a scan of every installed package.
_BUILT_IN: dict[str, Callable[[], Benchmark | Path]] = {
    "humaneval+": humaneval_plus,
    "mbpp+": mbpp_plus,
    "starter": starter,
}
NAMED = tuple(_BUILT_IN)

# What an installed benchmark takes besides its name, such as a release.
Options = Mapping[str, object] | None


def load_benchmark(
    name_or_path: str,
    *,
    relative_to: Path | None = None,
    options: Options = None,
    store: TestStore | None = None,
    notify: Notify | None = None,
) -> Benchmark:
    """Large tests go to `store`, and `notify` hears of downloads and long reads."""
    store, notify = store or TestStore(), notify or (lambda message: None)
    if (name := installed_name(name_or_path, relative_to)) is None:
        path, (language, others) = _file(name_or_path, relative_to), split_language(options)
        stem = Path(path.name.removesuffix(".gz")).stem
        return in_language(_read(stem, path, others, store, notify), language)
    if is_published(name):
        return PUBLISHED[name].load(name, options, store, notify)
    # A plugin that has such an option is left to make what it will of it.
    its_own = options and "language" in options and _takes_language(name)
    language, others = (None, dict(options or {})) if its_own else split_language(options)
    if name in _BUILT_IN and language and language != PYTHON:
        raise only_python(name, language)
    source = installed_source(name, others)
    read = source if isinstance(source, Benchmark) else _read(name, source, None, store, notify)
    if its_own:
        return replace(read, name=name_in(name, str(others["language"])))
    return in_language(read, language)


def parse_benchmark(
    name: str, text: str, *, options: Options = None, store: TestStore | None = None
) -> Benchmark:
    """The benchmark that a JSONL text holds. Nothing in it is run."""
    read = partial(read_rows, name, Rows.of_text(name, text))
    language, others = split_language(options)
    return in_language(FileOptions.of(name, others).apply(read, store or TestStore()), language)


def installed_name(text: str, relative_to: Path | None = None) -> str | None:
    """The name that a text stands for, in any letter case, or None if it is a path.

    A name that is registered comes before a file: write `./starter` for the file. A file comes
    before the names that are built in besides, as it did before they were.
    """
    if text in _BUILT_IN or text in registry.names("benchmarks"):
        return text
    name = {each.casefold(): each for each in installed_benchmarks()}.get(text.casefold())
    return None if name is None or ((relative_to or Path()) / text).is_file() else name


def installed_benchmarks() -> list[str]:
    return sorted({*NAMED, *PUBLISHED, *registry.names("benchmarks")})


def is_published(name: str) -> bool:
    """A plugin that has the name keeps it."""
    return name in PUBLISHED and name not in registry.names("benchmarks")


def needs_language(name: str) -> bool:
    """It is published in several, and has no default."""
    found = installed_name(name)
    return found is not None and is_published(found) and PUBLISHED[found].needs_language


def _takes_language(name: str) -> bool:
    make = _BUILT_IN.get(name) or registry.load("benchmarks", name)
    return callable(make) and "language" in inspect.signature(make).parameters


def installed_source(name: str, options: Options = None) -> Benchmark | Path:
    return _BUILT_IN[name]() if name in _BUILT_IN and not options else _from_plugin(name, options)


def _file(text: str, relative_to: Path | None) -> Path:
    # Unlike pathlib's, these two do not raise on an unknown user or an overlong name.
    path = (relative_to or Path()) / os.path.expanduser(text)  # noqa: PTH111
    if text and os.path.exists(path):  # noqa: PTH110
        return path
    installed = installed_benchmarks()
    raise InputError(
        f"There is no benchmark named {text!r}, and no file {path}."
        f"{did_you_mean(text.lower(), installed, repr)} "
        f"Give one of {', '.join(installed)}, or the path of a JSONL, JSON or Parquet file."
    )


def _read(name: str, path: Path, options: Options, store: TestStore, notify: Notify) -> Benchmark:
    read = partial(read_file, name, path, notify=notify, hashed=False)
    return FileOptions.of(name, options).apply(read, store)


def _from_plugin(name: str, options: Options) -> Benchmark | Path:
    make = registry.load("benchmarks", name)
    try:
        subject = f"The benchmark {name!r}"
        made = make(**checked_options(make, options, subject, 0) if options else {})
    except EvalmillError:
        raise
    except Exception as error:
        raise InputError(
            f"The benchmark {name!r} failed to load: {type(error).__name__}: {error}. "
            "Fix or reinstall its package."
        ) from error
    if isinstance(made, Path):
        return made
    if not isinstance(made, Benchmark):
        raise InputError(
            f"The entry point of the benchmark {name!r} returned a {type(made).__name__}. "
            "It must return the Path of a JSONL file, or a Benchmark."
        )
    if not made.problems or len({each.task_id for each in made.problems}) < len(made.problems):
        raise InputError(f"The benchmark {name!r} must have problems, each with its own task_id.")
    return in_its_own(replace(made, name=name))
