"""From a name and its options in a sweep file to the thing itself."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from evalmill.errors import InputError
from evalmill.plugins import registry
from evalmill.settings import Part
from evalmill.wording import did_you_mean


def build_part(group: registry.Group, part: Part, first: object, **offered: object) -> Any:
    """Call the registered factory with `first` and the options, checked against its signature.

    It also gets each of `offered` that it has a parameter for, unless an option has that name.
    """
    what = registry.SINGULAR[group]
    options = {"name": part} if isinstance(part, str) else dict(part)
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise InputError(f'A table for the {what} needs a name, as in {{ name = "..." }}.')
    factory = registry.load(group, name)
    registry.note_built(group, name)
    given = {key: offered[key] for key in offered.keys() - options.keys() if _wants(factory, key)}
    checked = checked_options(factory, options, f"The {what} {name!r}", apart=frozenset(given))
    built = factory(first, **checked, **given)
    if not callable(built):
        raise InputError(
            f"The {what} {name!r} is registered as a function that must make the {what}, "
            f"but it returned {type(built).__name__}."
        )
    return built


def _wants(factory: Callable[..., Any], name: str) -> bool:
    """One with a default is an option, as it was in 0.1, unless it is annotated as what it gets."""
    return any(
        p.name == name and (p.default is p.empty or name.title() in str(p.annotation))
        for p in list(inspect.signature(factory).parameters.values())[1:]
    )


@dataclass(frozen=True)
class OptionTypes:
    group: registry.Group
    name: str
    options: Mapping[str, TypeAdapter[Any]]


def option_types(table: Mapping[str, Any], near: registry.Group) -> OptionTypes | None:
    """Those of the installed part that a table names, or None if it names none.

    One part's option may be a part of any group, so `near` is only tried first.
    """
    name, found = table.get("name"), []
    for group in dict.fromkeys([near, *registry.SINGULAR]):
        if group != "benchmarks" and isinstance(name, str) and name in registry.names(group):
            # What is wrong with a part is said when it is built.
            with suppress(Exception):
                offered = frozenset({"toolbox"} - table.keys())
                types, _, _ = _options_of(registry.load(group, name), 1, offered)
                found.append(OptionTypes(group, name, types))
    return min(found, key=lambda part: len(table.keys() - part.options), default=None)


def checked_options(
    factory: Callable[..., Any],
    given: Mapping[str, Any],
    subject: str,
    skip: int = 1,
    apart: frozenset[str] = frozenset(),
) -> dict[str, Any]:
    """`given` as the factory's parameters take it, but for the first `skip` and those `apart`."""
    types, required, open_ended = _options_of(factory, skip, apart)
    checked = dict(given)
    for option, value in given.items():
        if option not in types and not open_ended:
            raise InputError(
                f"{subject} has no option {option!r}.{did_you_mean(option, types, repr)} "
                f"Its options: {', '.join(types) or 'none'}."
            )
        try:
            checked[option] = types[option].validate_python(value) if option in types else value
        except ValidationError as error:
            fault = error.errors()[0]["msg"]
            raise InputError(f"{subject} has a wrong `{option}`: {fault}.") from None
    for option in required:
        if option not in given:
            raise InputError(f'{subject} needs an option: {{ name = "...", {option} = ... }}.')
    return checked


@cache
def _options_of(
    factory: Callable[..., Any], skip: int, apart: frozenset[str]
) -> tuple[dict[str, TypeAdapter[Any]], list[str], bool]:
    """Each option's type, those that are required, and whether it takes any other."""
    try:
        hints = get_type_hints(
            factory.__init__ if isinstance(factory, type) else factory,  # type: ignore[misc]
            include_extras=True,
        )
    except (NameError, TypeError):
        # Annotations that exist only for a type checker: the options go unchecked.
        hints = {}
    parameters = list(inspect.signature(factory).parameters.values())[skip:]
    parameters = [p for p in parameters if p.name not in apart]
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    types = {p.name: TypeAdapter[Any](hints.get(p.name, Any)) for p in named}
    required = [p.name for p in named if p.default is p.empty]
    return types, required, any(p.kind is p.VAR_KEYWORD for p in parameters)
