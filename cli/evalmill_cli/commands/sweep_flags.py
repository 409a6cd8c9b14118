"""The flags that describe a sweep, in place of a TOML or over one."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalmill.errors import InputError

if TYPE_CHECKING:
    from evalmill_scheduler.spec import Override

_KEYS = {
    "model": "model.name",
    "model_url": "model.url",
    **{name: f"model.{name}" for name in ("endpoint", "api_key_env", "label", "step", "revision")},
    **{name: f"model.{name}" for name in ("temperature", "max_tokens")},
    **{name: name for name in ("benchmark", "language", "samples", "limit", "seed", "name")},
}


def _flag(metavar: str, text: str, *names: str, default: str | bool = False) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, show_default=default, rich_help_panel="The sweep"
    )


@dataclass(frozen=True)
class SweepFlags:
    model: Annotated[
        str | None, _flag("NAME", "The server's name for it.", "--model", default="its only one")
    ] = None
    model_url: Annotated[str | None, _flag("URL", "Such as http://localhost:8000/v1.")] = None
    endpoint: Annotated[str | None, _flag("NAME", "A registered server, instead of a URL.")] = None
    api_key_env: Annotated[str | None, _flag("VARIABLE", "Holds the server's key.")] = None
    benchmark: Annotated[list[str] | None, _flag("NAME|FILE", "May be repeated.")] = None
    language: Annotated[
        list[str] | None, _flag("NAME", "Of the programs, such as cpp. May be repeated.")
    ] = None
    samples: Annotated[int | None, _flag("N", "Runs for each problem.", default="1")] = None
    limit: Annotated[int | None, _flag("N", "Only the first N problems of each benchmark.")] = None
    label: Annotated[str | None, _flag("TEXT", "What reports call the model.")] = None
    step: Annotated[int | None, _flag("N", "The training step of these weights.")] = None
    revision: Annotated[str | None, _flag("TEXT", "Any other name for these weights.")] = None
    temperature: Annotated[float | None, _flag("T", "0 is greedy.", default="0.2")] = None
    max_tokens: Annotated[int | None, _flag("N", "The longest reply.", default="768")] = None
    seed: Annotated[int | None, _flag("N", "Of the requests and their order.", default="0")] = None
    name: Annotated[str | None, _flag("TEXT", "The sweep's name.")] = None
    set_: Annotated[
        list[str] | None,
        _flag("KEY=VALUE", "Any key of a TOML, such as model.top_p=0.9. May be repeated.", "--set"),
    ] = None

    def overrides(self) -> list["Override"]:
        from evalmill_scheduler.spec import Override, parse_assignment

        if (self.model or "").lower().startswith(("http://", "https://")):
            raise InputError("--model takes the model's name. Give its address in --model-url.")
        return [
            *(
                Override(f"--{name.replace('_', '-')}", tuple(key.split(".")), value)
                for name, key in _KEYS.items()
                if (value := getattr(self, name)) is not None
            ),
            *map(parse_assignment, self.set_ or ()),
        ]


def with_sweep_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each flag as a parameter, and the command gets them all as `flags`."""
    own = inspect.signature(command).parameters.values()
    shared = inspect.signature(SweepFlags).parameters.values()
    parameters = [each for each in (*own, *shared) if each.name != "flags"]

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        flags = SweepFlags(**{field.name: given.pop(field.name) for field in fields(SweepFlags)})
        command(flags=flags, **given)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    gathering.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering
