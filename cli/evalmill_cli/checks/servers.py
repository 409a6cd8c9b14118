"""Whether each model of a sweep is served where the sweep says."""

import asyncio
from dataclasses import dataclass

from evalmill.benchmarks.problem import Problem
from evalmill.errors import EvalmillError, InputError
from evalmill.model.adapting import notes_on
from evalmill.model.asking import prompt_for
from evalmill.model.listing import Listing
from evalmill.model.negotiation import agree, look_up, not_served, only_model
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings, ServerRef
from evalmill.wording import quote
from evalmill_cli.checks.finding import Finding
from evalmill_scheduler.protocol.endpoints import Endpoint
from evalmill_scheduler.protocol.served import probe, with_fix
from evalmill_scheduler.spec import Sweep
from evalmill_scheduler.spec.tables import GridModel

_LISTING_SECONDS = 10
# On the low side for code, so that the warning comes too early rather than too late.
_CHARACTERS_A_TOKEN = 3


@dataclass(frozen=True)
class _Use:
    """A model at its largest `max_tokens`, and the problem with the longest prompt."""

    settings: ModelSettings
    problem: Problem

    @property
    def prompt(self) -> str:
        return prompt_for(self.settings, self.problem)


def inspect_servers(sweep: Sweep, *, generate: bool = False) -> list[Finding]:
    """`generate` also begins a reply from each model, which shows what a listing cannot."""

    async def inspect_all() -> list[list[Finding]]:
        servers = _uses(sweep).items()
        return await asyncio.gather(*(_inspect(ref, uses, generate) for ref, uses in servers))

    return list(dict.fromkeys(each for some in asyncio.run(inspect_all()) for each in some))


def check_servers(sweep: Sweep) -> None:
    for finding in inspect_servers(sweep):
        finding.enforce()


def name_at_its_url(model: GridModel) -> str:
    """An endpoint's model keeps its stand-in for a name: only a cluster can ask it."""
    if (ref := model.server).url is None:
        return model.settings.name
    endpoint = Endpoint(ref.url, (ref.url,), ref.read_key(), dialect=ref.dialect)
    return only_model(probe(endpoint), ref.url)


def _uses(sweep: Sweep) -> dict[ServerRef, list[_Use]]:
    selections = {cell.benchmark.name: cell.problems for cell in sweep.cells}
    longest = max((p for some in selections.values() for p in some), key=lambda p: len(p.prompt))
    servers: dict[ServerRef, dict[str, _Use]] = {}
    for cell in sweep.cells:
        for role, settings in {"": cell.model, **cell.helpers}.items():
            uses = servers.setdefault(cell.servers[role], {})
            label = role or cell.model_label
            if label not in uses or settings.max_tokens > uses[label].settings.max_tokens:
                uses[label] = _Use(settings, longest)
    return {ref: list(uses.values()) for ref, uses in servers.items()}


async def _inspect(ref: ServerRef, uses: list[_Use], generate: bool) -> list[Finding]:
    if ref.url is None:
        detail = (
            f"only a cluster knows the endpoint {quote(ref.endpoint or '')}. Send the sweep there "
            "with `evalmill submit`, or give the model a url to run it here."
        )
        return [Finding("model", "skipped" if generate else "failed", detail)]
    try:
        key = ref.read_key()
        server = ModelServer(ref.url, key, dialect=ref.dialect, listing_seconds=_LISTING_SECONDS)
        async with server:
            listing = await look_up(server)
            found = [await _findings(server, listing, ref, use, generate) for use in uses]
    except EvalmillError as error:
        return [Finding("model", "failed", with_fix(error, ref, uses[0].settings.name))]
    return [finding for some in found for finding in some]


async def _findings(
    server: ModelServer, listing: Listing, ref: ServerRef, use: _Use, generate: bool
) -> list[Finding]:
    try:
        fit = _fit(use, listing, server.url)
        if not generate:
            return [fit]
        agreement = await agree(server, use.settings, listing, ref.aliases, always_try=True)
    except EvalmillError as error:
        return [Finding("model", "failed", with_fix(error, ref, use.settings.name))]
    if agreement.doubt:
        return [Finding("model", "failed", agreement.doubt)]
    notes = notes_on(use.settings, agreement.terms)
    return [fit, *(Finding("model", "warning", note) for note in notes)]


def _fit(use: _Use, listing: Listing, url: str) -> Finding:
    name, max_tokens = use.settings.name, use.settings.max_tokens
    if (found := listing.find(name)) is None and listing.whole:
        raise not_served(name, listing, url)
    context = found.max_model_len if found else None
    if context is None:
        return Finding("model", "ok", f"{name} at {url}")
    room = f"the context of {name} at {url} is {context:,} tokens"
    fix = "Lower max_tokens, or serve the model with a longer context."
    if max_tokens >= context:
        raise InputError(f"max_tokens = {max_tokens} leaves no room for a prompt: {room}. {fix}")
    prompt_tokens = len((use.settings.system or "") + use.prompt) // _CHARACTERS_A_TOKEN
    if max_tokens + prompt_tokens > context:
        return Finding(
            "model",
            "warning",
            f"max_tokens = {max_tokens} and the prompt of {use.problem.task_id} (about "
            f"{prompt_tokens:,} tokens) may not fit, and such runs are cut short or fail: "
            f"{room}. {fix}",
        )
    return Finding("model", "ok", f"{name} at {url}, with a context of {context:,} tokens")
