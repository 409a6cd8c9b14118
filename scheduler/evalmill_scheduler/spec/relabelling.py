"""What is left of a sweep, or of a harness, without its labels."""

from collections.abc import Mapping
from typing import Any

from evalmill.hashing import content_hash
from evalmill_scheduler.spec.locations import LISTED, as_tables

# The options in which the built-in validators and strategies name a model.
_MENTIONS = ("model", "models")


def unlabelled(sweep: Mapping[str, Any]) -> str:
    """A hash that sweeps share if they differ only in their labels, and in [stop]."""
    lists = {key: as_tables(sweep[key]) for key in LISTED if key in sweep}
    models = [*lists.get("model", ()), *lists.get("helper", ())]
    places = {str(t.get("label", t.get("name"))).strip(): f"#{at}" for at, t in enumerate(models)}
    bare = {
        key: [{name: value for name, value in t.items() if name != "label"} for t in tables]
        for key, tables in lists.items()
    }
    rest = {key: value for key, value in sweep.items() if key != "stop"}
    return content_hash({**rest, **bare, "harness": renamed(bare.get("harness"), places)})


def renamed(part: Any, names: Mapping[str, str], key: str = "") -> Any:
    """A harness as JSON, with other names for the models that it mentions."""
    if isinstance(part, dict):
        return {name: renamed(value, names, name) for name, value in part.items()}
    if isinstance(part, list):
        return [renamed(item, names, key) for item in part]
    return names.get(part, part) if key in _MENTIONS and isinstance(part, str) else part
