"""The models that a server lists, and when two names mean one model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from evalmill.model.bodies import MalformedReply, count, short_text, table
from evalmill.model.dialects import UNKNOWN, Dialect, dialect_of

_VARIANT = re.compile(r"(\.gguf|[:@-]latest|:(free|nitro|floor|online|exacto))$")
_DATE = re.compile(r"[-_@](20\d\d-?\d\d-?\d\d|\d\d-?\d\d|\d\d-20\d\d|00\d)$")


@dataclass(frozen=True)
class ServedModel:
    """A model that a server lists. `root` is what it loaded, where `name` may be an alias."""

    name: str
    max_model_len: int | None = None
    root: str | None = None
    aliases: tuple[str, ...] = ()

    @property
    def weights(self) -> str:
        return self.root or self.name


@dataclass(frozen=True)
class Listing:
    """What a server says of itself. Unless it is `whole`, it may serve models besides these."""

    models: Sequence[ServedModel] = ()
    dialect: Dialect = field(default_factory=lambda: UNKNOWN)
    whole: bool = False

    def find(self, name: str) -> ServedModel | None:
        """Ollama lists `m` as `m:latest`, and Gemini as `models/m`."""
        for spelling in (name, f"{name}:latest", f"models/{name}"):
            for model in self.models:
                if spelling == model.name or spelling in model.aliases:
                    return model
        return None

    def names_of(self, name: str) -> tuple[str, ...]:
        """Every other name that the list has for the same weights."""
        if (found := self.find(name)) is None:
            return ()
        same = (model for model in self.models if model.weights == found.weights)
        names = {each for model in same for each in (model.name, model.weights, *model.aliases)}
        return tuple(sorted(names - {name}))


def read_listing(body: object, dialect: Dialect | None = None) -> Listing:
    cards = body if isinstance(body, list) else table(body).get("data")
    if not isinstance(cards, list):
        raise MalformedReply("has no list of models")
    models = []
    for card in cards:
        if (name := short_text(table(card).get("id"))) is None:
            raise MalformedReply("has a model with no id")
        # vLLM says max_model_len, llama.cpp meta.n_ctx, and Together and OpenRouter the third.
        lengths = (card.get("max_model_len"), table(card.get("meta")).get("n_ctx"))
        length = next(filter(None, map(count, (*lengths, card.get("context_length")))), None)
        others = card["aliases"] if isinstance(card.get("aliases"), list) else ()
        aliases = tuple(each for each in map(short_text, others) if each and each != name)
        models.append(ServedModel(name, length, short_text(card.get("root")), aliases))
    dialect = dialect or dialect_of(cards)
    return Listing(
        models, dialect, bool(models) and not (dialect.hosted or table(body).get("has_more"))
    )


def is_same_model(one: str, other: str) -> bool:
    """One may add an owner, a folder or a date to the other. Two dates are two models."""
    one, other = (_VARIANT.sub("", name.lower().rstrip("/")) for name in (one, other))
    pairs = ((one, other), (_DATE.sub("", one), other), (one, _DATE.sub("", other)))
    return any(f"/{a}".endswith(f"/{b}") or f"/{b}".endswith(f"/{a}") for a, b in pairs)
