"""Finding agents, validators, strategies, selectors, benchmarks and languages by entry point."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from evalmill.errors import InputError
from evalmill.plugins.source import package_of, source_digest
from evalmill.wording import did_you_mean

Group = Literal["agents", "validators", "strategies", "selectors", "benchmarks", "languages"]

SINGULAR: dict[Group, str] = {
    "agents": "agent",
    "validators": "validator",
    "strategies": "repair strategy",
    "selectors": "selector",
    "benchmarks": "benchmark",
    "languages": "language",
}

# The papers' names, as researchers first try them, in lower case and without hyphens.
_PAPERS = {
    "mbrexec": 'MBR-exec is select = "agreement"',
    "codet": 'CodeT is select = "own-tests"',
    "reflexion": 'Reflexion is repair = "reflection"',
    "selfdebug": 'Self-debugging is repair = "trace"',
    "selfdebugging": 'Self-debugging is repair = "trace"',
    "s*": "S* is a [harness] with repair, candidates and select",
}
_KEYS: dict[Group, str] = {
    "validators": "validators",
    "strategies": "repair",
    "selectors": "select",
}

# A plugin's key is GROUP.NAME. Built-in parts have none: the version of evalmill covers them.
_loaded: dict[str, str] = {}
_built: ContextVar[set[str] | None] = ContextVar("built", default=None)
# Python imports a package once, whichever of its parts is asked for first.
_digest_at_import = cache(source_digest)


def names(group: Group) -> list[str]:
    return sorted(_registered(group))


@cache
def load(group: Group, name: str) -> Any:
    """What an installed package registered under `name`. A name is never an import path."""
    what = SINGULAR[group]
    points = _registered(group).get(name)
    if not points:
        raise InputError(
            f"There is no {what} named {name!r}.{_hint(group, name)} "
            f"Installed: {', '.join(names(group)) or 'none'}."
        )
    if len(points) > 1:
        raise InputError(
            f"The {what} {name!r} is registered more than once, as {' and '.join(sorted(points))}. "
            "Uninstall one of the packages."
        )
    (point,) = points.values()
    key = f"{group}.{name}"
    package = package_of(point.module) if key in plugins() else None
    if package and (digest := _digest_at_import(package)):
        _loaded[key] = digest
    try:
        return point.load()
    except Exception as error:
        raise InputError(
            f"The {what} {name!r} ({point.value}) could not be loaded: "
            f"{type(error).__name__}: {error}. Fix or reinstall its package."
        ) from error


def _hint(group: Group, name: str) -> str:
    if group in _KEYS:
        if paper := _PAPERS.get(re.sub(r"[-_ ]", "", name.lower())):
            return f" {paper}."
        for other, key in _KEYS.items():
            if name in _registered(other):
                return f" That is a {SINGULAR[other]}, which a sweep names under `{key}`."
    return did_you_mean(name, names(group), repr)


def plugins() -> dict[str, EntryPoint]:
    """Other packages' parts, by key. A benchmark is known by its problems' digests instead."""
    return {
        f"{group}.{name}": point
        for group in SINGULAR
        for name, points in _registered(group).items()
        for point in points.values()
        if group != "benchmarks" and point.module.partition(".")[0] != "evalmill"
    }


def spoken(key: str) -> str:
    group, _, name = key.partition(".")
    return f"the {next((SINGULAR[g] for g in SINGULAR if g == group), 'plugin')} {name!r}"


def loaded_digests() -> dict[str, str]:
    """Those of the code that this process runs, by key."""
    return dict(_loaded)


def installed_digests(keys: Iterable[str] | None = None) -> dict[str, str]:
    """Those of the code that a new process would run, by key. Nothing is imported."""
    points, digest_of = plugins(), cache(source_digest)
    wanted = points.keys() if keys is None else points.keys() & keys
    packages = {key: package_of(points[key].module) for key in sorted(wanted)}
    return {key: digest for key, its in packages.items() if its and (digest := digest_of(its))}


@contextmanager
def parts_built() -> Iterator[set[str]]:
    """Collects the keys of the parts that are built meanwhile, also by other parts."""
    keys: set[str] = set()
    token = _built.set(keys)
    try:
        yield keys
    finally:
        _built.reset(token)


def note_built(group: Group, name: str) -> None:
    if (keys := _built.get()) is not None:
        keys.add(f"{group}.{name}")


@cache
def _registered(group: Group) -> dict[str, dict[str, EntryPoint]]:
    found: dict[str, dict[str, EntryPoint]] = {}
    for point in entry_points(group=f"evalmill.{group}"):
        found.setdefault(point.name, {})[point.value] = point
    return found
