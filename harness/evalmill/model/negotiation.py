"""Finding out, before a sweep starts, which request a server takes and who answers it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalmill.errors import ContextOverflow, InputError
from evalmill.model.faults import FieldsRefused, QuotaSpent, RequestRefused, TransportFault
from evalmill.model.listing import Listing, is_same_model
from evalmill.model.requests import first_terms
from evalmill.model.server import ModelServer
from evalmill.model.trial import accepted, patiently, try_once
from evalmill.settings import ModelSettings, Terms
from evalmill.wording import did_you_mean, quote

_MODELS_SHOWN = 10


@dataclass(frozen=True)
class Agreement:
    """`doubt` says why the server could not be tried, if it could not."""

    terms: Terms
    doubt: str = ""


async def look_up(server: ModelServer) -> Listing:
    """An empty one if the server has no list for us. Raises only if it cannot be reached."""
    try:
        return await patiently(server.models, ("rate_limited", "server_error"))
    except TransportFault as fault:
        if fault.cause in ("connection", "timeout"):
            raise
    except (RequestRefused, ContextOverflow):
        pass
    return Listing(dialect=server.dialect)


def _listed(served: Sequence[str]) -> str:
    names = ", ".join(map(quote, served[:_MODELS_SHOWN])) or "no model"
    more = len(served) - _MODELS_SHOWN
    return f"{names} and {more:,} more" if more > 0 else names


def only_model(listing: Listing, server: str) -> str:
    if len(served := list(dict.fromkeys(model.name for model in listing.models))) != 1:
        raise InputError(
            f"the model has no name, and the server {server} lists {_listed(served)}. "
            "Name the model with --model, or with name in [model]."
            + " If the server wants a key, give --api-key-env."
            * (not served)
        )
    return served[0]


def not_served(name: str, listing: Listing, url: str) -> InputError:
    served = [model.name for model in listing.models]
    names = _listed(served)
    aliases = [model.name for model in listing.models if model.root == name]
    guess = f" It calls that one {quote(aliases[0])}." if aliases else did_you_mean(name, served)
    return InputError(
        f"the model server at {url} does not serve {quote(name)}. It serves {names}.{guess} "
        "Correct the model's name or url."
    )


async def agree(
    server: ModelServer,
    settings: ModelSettings,
    listing: Listing,
    aliases: Sequence[str] = (),
    earlier: Terms | None = None,
    *,
    always_try: bool = False,
) -> Agreement:
    """A server that people run themselves is not tried: its dialect says all.

    `earlier` terms stand. They are tried again only if a reply's name shows the weights.
    """
    name, dialect = settings.name, listing.dialect
    if listing.whole and listing.find(name) is None:
        raise not_served(name, listing, server.url)
    names = (*aliases, *listing.names_of(name))
    told = names or (listing.models and dialect.name != "azure")
    terms = replace(
        first_terms(dialect, settings), listed=listing.whole, names=names if told else None
    )
    if listing.whole and dialect.name != "generic" and not always_try:
        return Agreement(replace(terms, tried=True))
    if earlier and earlier.tried and earlier.dialect == dialect.name:
        terms = replace(earlier, listed=listing.whole, names=_with(earlier.names, aliases))
        if not earlier.answers_as:
            return Agreement(terms)
    try:
        terms, writer = await accepted(server, settings, terms)
        terms = replace(terms, tried=True)
        if writer and await _is_the_model(server, settings, terms, listing, names, writer):
            answers_as = "" if writer in (name, *names) else writer
            terms = replace(terms, names=(*names, writer), answers_as=answers_as)
        elif writer:
            terms = replace(terms, names=names)
        return Agreement(terms)
    except (QuotaSpent, ContextOverflow) as error:
        return Agreement(terms, str(error))
    except FieldsRefused as refusal:
        if refusal.fields:
            raise
        return Agreement(terms, str(refusal))
    except RequestRefused as refusal:
        if refusal.model_missing and listing.models and listing.find(name) is None:
            raise not_served(name, listing, server.url) from None
        raise
    except TransportFault as fault:
        if not listing.models and fault.cause in ("connection", "bad_reply", "server_error"):
            raise
        return Agreement(terms, str(fault))


def _with(names: tuple[str, ...] | None, more: Sequence[str]) -> tuple[str, ...] | None:
    return tuple(dict.fromkeys((*(names or ()), *more))) if more else names


async def _is_the_model(
    server: ModelServer,
    settings: ModelSettings,
    terms: Terms,
    listing: Listing,
    names: Sequence[str],
    writer: str,
) -> bool:
    """A gateway or a deployment answers under a name of its own, and always the same."""

    def is_known(each: str) -> bool:
        return any(is_same_model(each, name) for name in (settings.name, *names))

    if is_known(writer):
        return True
    writers = {writer} | {(await try_once(server, settings, terms)).model for _ in range(2)} - {""}
    if any(map(is_known, writers)):
        return False
    is_listed = terms.dialect != "azure" and any(map(listing.find, writers))
    if len(writers) == 1 and not is_listed:
        return True
    seen = ", ".join(map(quote, sorted(writers)))
    raise InputError(
        f"The model server at {server.url} was asked for {quote(settings.name)}, and answered as "
        f"{seen}{', which it lists as another model' * is_listed}. If that is the model that you "
        f"mean, give it aliases = [{seen}]."
    )
