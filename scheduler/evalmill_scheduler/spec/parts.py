"""What a checked harness is made of, and so the most that it can generate in one run."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evalmill.settings import HarnessSettings, ModelSettings, Part

_COMBINATORS = ("all", "any", "vote", "chain")


def named(part: Part) -> tuple[str, dict[str, Any]]:
    """Its name and its options."""
    return (part, {}) if isinstance(part, str) else (str(part.get("name")), part)


def working_parts(parts: Iterable[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The validators or selectors that do the work, however they are combined."""
    for name, options in (named(part) for part in parts if isinstance(part, str | dict)):
        if name not in _COMBINATORS:
            yield name, options
            continue
        for members in options.values():
            if isinstance(members, list):
                yield from working_parts(members)


def validator_names(parts: Iterable[Part]) -> set[str]:
    return {name for name, _ in working_parts(parts)}


def selector_names(harness: HarnessSettings) -> set[str]:
    return {name for name, _ in working_parts([harness.select])}


def repairing_models(part: Any) -> set[str]:
    """The labels of the models to which a strategy's built-in parts hand the repair prompt."""
    if isinstance(part, list):
        return {label for each in part for label in repairing_models(each)}
    if not isinstance(part, dict):
        return set()
    own = {"escalate": [part.get("model")], "best-of": part.get("models")}.get(named(part)[0])
    return {*map(str, own or ())} | repairing_models(list(part.values()))


# These call a model once a problem at most. Any other may do so as often as it likes.
_BOUNDED = {
    *("base-tests", "compiles", "hidden-tests", "json", "lint", "prompt-examples"),
    *("runs", "syntax", "tests", "types", "own-tests"),
}
# So do these, but for the judge, which is asked once a run.
_BOUNDED_SELECTORS = {"agreement", "base-tests", "judge", "own-tests"}


def tokens_after_first_generations(
    model: ModelSettings, harness: HarnessSettings, helpers: Mapping[str, ModelSettings]
) -> int | None:
    """In one run. None where a validating judge or a plugin leaves no bound."""
    if any(each.agent is not None for each in (model, *helpers.values())):
        return None
    if (
        validator_names(harness.validators) - _BOUNDED
        or selector_names(harness) - _BOUNDED_SELECTORS
    ):
        return None
    limits = {label: helper.max_tokens for label, helper in helpers.items()}
    judges = (options for name, options in working_parts([harness.select]) if name == "judge")
    judging = sum(limits.get(options.get("model", ""), model.max_tokens) for options in judges)
    if harness.max_attempts == 1:
        return judging
    if (tokens := _tokens_a_repair(harness.repair, model.max_tokens, limits)) is None:
        return None
    return judging + harness.candidates * (harness.max_attempts - 1) * tokens


def _tokens_a_repair(part: Any, own: int, helpers: Mapping[str, int]) -> int | None:
    name, options = named(part)
    inner = options.get("repair", "feedback")
    if name in ("feedback", "resample", "conversation"):
        return own
    if name == "trace":
        return _tokens_a_repair(inner, own, helpers)
    if name == "reflection" and (one := _tokens_a_repair(inner, own, helpers)) is not None:
        return one + helpers.get(options.get("model", ""), own)
    if name == "escalate":
        return _tokens_a_repair(inner, max(own, helpers[options["model"]]), helpers)
    if name == "best-of" and (one := _tokens_a_repair(inner, own, helpers)) is not None:
        others = sum(helpers[label] for label in options.get("models") or ())
        return int(options.get("own", 0)) * own + others + one - own
    if name == "route":
        routes = [*options["kinds"].values(), options.get("default", "feedback")]
        bounds = [_tokens_a_repair(route, own, helpers) for route in routes]
        return None if None in bounds else max(filter(None, bounds))
    return None
