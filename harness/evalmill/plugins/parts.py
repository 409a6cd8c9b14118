"""From a name and its options in a sweep file to the thing itself."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from evalmill.errors import InputError
from evalmill.plugins import registry
from evalmill.settings import Part
from evalmill.wording import suggestion


def build_part(group: registry.Group, part: Part, first: object) -> Any:
    """Call the registered factory with `first` and the options, checked against its signature."""
    what = registry.SINGULAR[group]
    options = {"name": part} if isinstance(part, str) else dict(part)
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise InputError(f'A table for the {what} needs a name, as in {{ name = "..." }}.')
    factory = registry.load(group, name)
    built = factory(first, **_options_of(factory).check(options, f"The {what} {name!r}"))
    if not callable(built):
        raise InputError(
            f"The {what} {name!r} is registered as a function that must make the {what}, "
            f"but it returned {type(built).__name__}."
        )
    return built


@dataclass(frozen=True)
class _Options:
    types: dict[str, TypeAdapter[Any]]
    required: tuple[str, ...]
    open_ended: bool

    def check(self, given: dict[str, Any], subject: str) -> dict[str, Any]:
        checked = dict(given)
        for option, value in given.items():
            if option in self.types:
                checked[option] = self._value(option, value, subject)
            elif not self.open_ended:
                raise InputError(
                    f"{subject} has no option {option!r}.{suggestion(option, self.types)} "
                    f"Its options: {', '.join(self.types) or 'none'}."
                )
        for option in self.required:
            if option not in given:
                raise InputError(f'{subject} needs an option: {{ name = "...", {option} = ... }}.')
        return checked

    def _value(self, option: str, value: object, subject: str) -> object:
        try:
            return self.types[option].validate_python(value)
        except ValidationError as error:
            raise InputError(
                f"{subject} has a wrong `{option}`: {error.errors()[0]['msg']}."
            ) from None


@cache
def _options_of(factory: Callable[..., Any]) -> _Options:
    try:
        hints = get_type_hints(
            factory.__init__ if isinstance(factory, type) else factory,  # type: ignore[misc]
            include_extras=True,
        )
    except (NameError, TypeError):
        # Annotations that exist only for a type checker: the options go unchecked.
        hints = {}
    parameters = list(inspect.signature(factory).parameters.values())[1:]
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return _Options(
        types={p.name: TypeAdapter(hints.get(p.name, Any)) for p in named},
        required=tuple(p.name for p in named if p.default is p.empty),
        open_ended=any(p.kind is p.VAR_KEYWORD for p in parameters),
    )
