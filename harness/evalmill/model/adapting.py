"""What may be left out of a request that a server refuses, and what the user is told of it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from evalmill.model.dialects import DIALECTS
from evalmill.model.faults import FieldsRefused
from evalmill.model.listing import is_same_model
from evalmill.model.prompts import OWN_FIELDS
from evalmill.model.requests import LIMIT_FIELDS, chosen_fields, first_terms, request_fields
from evalmill.settings import ModelSettings, Terms
from evalmill.wording import quote

_WITHOUT = {
    "temperature": "samples at its own temperature",
    "top_p": "uses its own top_p",
    "seed": "cannot repeat a sample",
    "stop": "writes on past the stop strings, where evalmill then cuts the reply",
    "system": "gets no system message",
}


def adapted(settings: ModelSettings, terms: Terms, refusal: FieldsRefused) -> Terms | None:
    """The terms without what the refusal names, or None if only the user may change that."""
    if not set(refusal.fields).isdisjoint(LIMIT_FIELDS) and (
        other := with_limit_renamed(settings, terms)
    ):
        return other
    named = (name for name in spare_fields(settings, terms) if name in refusal.fields)
    return next((without(terms, name) for name in named), None)


def notes_on(settings: ModelSettings, terms: Terms) -> Iterator[str]:
    """What a reader of the results would otherwise assume wrongly."""
    name, dialect = quote(settings.name), DIALECTS[terms.dialect]
    for field in terms.left_out:
        if field in _WITHOUT:
            yield f"The server of {name} refuses {field}, so the model {_WITHOUT[field]}."
    sent = request_fields(settings, terms, "", 0)
    for field in sorted(chosen_fields(settings) & sent.keys()):
        bound, words = dialect.misreads.get(field, (math.inf, ""))
        if field in dialect.ignores:
            yield f"The sweep sets {field} for {name}, and {dialect.name} ignores it."
        elif isinstance(sent[field], int | float) and sent[field] > bound:
            yield f"The sweep sets {field} for {name}, and {dialect.name} {words}."
    yield from (each for api, each in dialect.cautions if api in ("", settings.api))
    if terms.answers_as and not is_same_model(terms.answers_as, settings.name):
        yield f"The server answers for {name} as {quote(terms.answers_as)}, taken to be an alias."


def spare_fields(settings: ModelSettings, terms: Terms) -> list[str]:
    """What is sent though the user did not ask for it, the least missed first."""
    sent = {*request_fields(settings, terms, "", 0), "system"} - {*terms.left_out}
    if settings.api == "completions" or settings.system == "":
        sent.discard("system")
    # The client cuts at stop strings itself.
    kept = chosen_fields(settings) - {"stop"} | {*LIMIT_FIELDS}
    return [name for name in (*OWN_FIELDS, "system") if name in sent - kept]


def with_limit_renamed(settings: ModelSettings, terms: Terms) -> Terms | None:
    """With the limit under its other name, unless that was tried."""
    first = first_terms(DIALECTS[terms.dialect], settings).limit_field
    if terms.limit_field != first or settings.api != "chat":
        return None
    return replace(terms, limit_field=LIMIT_FIELDS[first == LIMIT_FIELDS[0]])


def without(terms: Terms, *names: str) -> Terms:
    return replace(terms, left_out=(*terms.left_out, *names))
