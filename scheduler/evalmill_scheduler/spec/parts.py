"""What a checked harness is made of, and so the most that it can generate in one run."""

from collections.abc import Iterable, Mapping
from typing import Any

from evalmill.settings import HarnessSettings, ModelSettings, Part

_COMBINATORS = ("all", "any", "vote")


def named(part: Part) -> tuple[str, dict[str, Any]]:
    """Its name and its options."""
    return (part, {}) if isinstance(part, str) else (str(part.get("name")), part)


def validator_names(parts: Iterable[Part]) -> set[str]:
    """The validators that do the work, however they are combined."""
    names = set()
    for name, options in map(named, parts):
        if name not in _COMBINATORS:
            names.add(name)
            continue
        for members in options.values():
            if isinstance(members, list):
                names |= validator_names(m for m in members if isinstance(m, str | dict))
    return names


def repairing_models(part: Any) -> set[str]:
    """The labels of the models to which a strategy's built-in parts hand the repair prompt."""
    if isinstance(part, list):
        return {label for each in part for label in repairing_models(each)}
    if not isinstance(part, dict):
        return set()
    own = {"escalate": [part.get("model")], "best-of": part.get("models")}.get(named(part)[0])
    return {*map(str, own or ())} | repairing_models(list(part.values()))


# Any other validator may call a model as often as it likes.
_CALL_NO_MODEL = {
    *("base-tests", "hidden-tests", "json", "lint", "prompt-examples"),
    *("runs", "syntax", "tests", "types"),
}


def tokens_after_first_generation(
    model: ModelSettings, harness: HarnessSettings, helpers: Mapping[str, ModelSettings]
) -> int | None:
    """None where a judge or a plugin leaves no bound."""
    if any(each.agent is not None for each in (model, *helpers.values())):
        return None
    if not validator_names(harness.validators) <= _CALL_NO_MODEL:
        return None
    if harness.max_attempts == 1:
        return 0
    limits = {label: helper.max_tokens for label, helper in helpers.items()}
    tokens = _tokens_a_repair(harness.repair, model.max_tokens, limits)
    return None if tokens is None else (harness.max_attempts - 1) * tokens


def _tokens_a_repair(part: Any, own: int, helpers: Mapping[str, int]) -> int | None:
    name, options = named(part)
    inner = options.get("repair", "feedback")
    if name in ("feedback", "resample"):
        return own
    if name == "escalate":
        return _tokens_a_repair(inner, max(own, helpers[options["model"]]), helpers)
    if name == "best-of" and _tokens_a_repair(inner, own, helpers) is not None:
        others = sum(helpers[label] for label in options.get("models") or ())
        return int(options.get("own", 0)) * own + others
    if name == "route":
        routes = [*options["kinds"].values(), options.get("default", "feedback")]
        bounds = [_tokens_a_repair(route, own, helpers) for route in routes]
        return None if None in bounds else max(filter(None, bounds))
    return None
