"""From a benchmark's name or path to its problems."""

import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from evalmill.benchmarks.evalplus_data import HUMANEVAL, MBPP
from evalmill.benchmarks.jsonl import problem_of, read_benchmark
from evalmill.benchmarks.problem import Benchmark
from evalmill.errors import EvalmillError, InputError
from evalmill.files.json_records import Record
from evalmill.plugins import registry
from evalmill.plugins.parts import checked_options
from evalmill.wording import did_you_mean

humaneval_plus, mbpp_plus = HUMANEVAL.path, MBPP.path


def starter() -> Benchmark:
    text = Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")
    records = (Record("starter benchmark", 0, table) for table in tomllib.loads(text)["problem"])
    return Benchmark("starter", tuple(map(problem_of, records)))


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
    name_or_path: str, *, relative_to: Path | None = None, options: Options = None
) -> Benchmark:
    """A registered name comes before a file of that name: write `./starter` for the file."""
    name, source = locate(name_or_path, relative_to, options)
    return source if isinstance(source, Benchmark) else read_benchmark(name, source)


def locate(
    name_or_path: str, relative_to: Path | None = None, options: Options = None
) -> tuple[str, Benchmark | Path]:
    """The benchmark's name, and the benchmark itself or the file that holds it."""
    if name_or_path in _BUILT_IN and not options:
        return name_or_path, _BUILT_IN[name_or_path]()

    installed = installed_benchmarks()
    if name_or_path in installed:
        return name_or_path, _from_plugin(name_or_path, options)
    # Unlike pathlib's, these two do not raise on an unknown user or an overlong name.
    path = (relative_to or Path()) / os.path.expanduser(name_or_path)  # noqa: PTH111
    if not name_or_path or not os.path.exists(path):  # noqa: PTH110
        raise InputError(
            f"There is no benchmark named {name_or_path!r}, and no file {path}."
            f"{did_you_mean(name_or_path.lower(), installed, repr)} "
            f"Give one of {', '.join(installed)}, or the path of a JSONL file."
        )
    return Path(path.name.removesuffix(".gz")).stem, path


def installed_benchmarks() -> list[str]:
    return sorted({*NAMED, *registry.names("benchmarks")})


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
    return replace(made, name=name)
