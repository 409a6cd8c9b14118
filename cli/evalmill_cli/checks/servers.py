"""Whether each model of a sweep is served where the sweep says."""

import asyncio
from dataclasses import dataclass

from evalmill.benchmarks.problem import Problem
from evalmill.errors import EvalmillError, InputError
from evalmill.model.asking import prompt_for
from evalmill.model.faults import RequestRefused, TransportFault, backoff_seconds
from evalmill.model.server import ModelServer
from evalmill.model.wire import ServedModel
from evalmill.settings import ModelSettings, ServerRef
from evalmill.wording import did_you_mean, quote
from evalmill_cli.checks.finding import Finding
from evalmill_scheduler.spec import Sweep

_LISTING_SECONDS = 10
_REPLY_SECONDS = 60
_RETRIES = 3
_MODELS_SHOWN = 10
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
    """`generate` also asks each model for one token, which shows what a listing cannot."""

    async def inspect_all() -> list[list[Finding]]:
        servers = _uses(sweep).items()
        return await asyncio.gather(*(_inspect(ref, uses, generate) for ref, uses in servers))

    return list(dict.fromkeys(each for some in asyncio.run(inspect_all()) for each in some))


def check_servers(sweep: Sweep) -> None:
    for finding in inspect_servers(sweep):
        finding.enforce()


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
        async with ModelServer(ref.url, key, timeout=_LISTING_SECONDS) as server:
            served = {model.name: model for model in await _listing(server)}
    except EvalmillError as error:
        return [Finding("model", "failed", _with_fix(error, ref, uses[0]))]
    findings = []
    async with ModelServer(ref.url, key, timeout=_REPLY_SECONDS) as server:
        for use in uses:
            try:
                finding = _fit(use, served, server.url)
                if generate:
                    await server.ask(
                        use.settings.model_copy(update={"max_tokens": 1}), use.prompt, 0
                    )
            except EvalmillError as error:
                finding = Finding("model", "failed", _with_fix(error, ref, use))
            findings.append(finding)
    return findings


async def _listing(server: ModelServer) -> list[ServedModel]:
    for retry in range(1, _RETRIES + 1):
        try:
            return await server.models()
        except TransportFault as fault:
            # A busy server is still a working one. One that is down is reported at once.
            if fault.cause not in ("rate_limited", "server_error"):
                raise
            await asyncio.sleep(backoff_seconds(retry, base=0.2, cap=1.0))
    return await server.models()


def _fit(use: _Use, served: dict[str, ServedModel], url: str) -> Finding:
    name, max_tokens = use.settings.name, use.settings.max_tokens
    if name not in served:
        raise InputError(_not_served(name, served, url))
    context = served[name].max_model_len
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


def _not_served(name: str, served: dict[str, ServedModel], url: str) -> str:
    names = ", ".join(map(quote, list(served)[:_MODELS_SHOWN])) or "no model"
    if len(served) > _MODELS_SHOWN:
        names += f" and {len(served) - _MODELS_SHOWN:,} more"
    aliases = [model.name for model in served.values() if model.root == name]
    guess = f" It calls that one {quote(aliases[0])}." if aliases else did_you_mean(name, served)
    return (
        f"the model server at {url} does not serve {quote(name)}. It serves {names}.{guess} "
        "Correct the model's name or url."
    )


def _with_fix(error: EvalmillError, ref: ServerRef, use: _Use) -> str:
    if isinstance(error, RequestRefused) and error.status in (401, 403):
        if ref.api_key_env is None:
            return f'{error} Put it in a variable, and give the model api_key_env = "MY_API_KEY".'
        return f"{error} It was read from {ref.api_key_env}."
    if not isinstance(error, TransportFault):
        return str(error)
    if error.cause == "connection":
        return f"{error} Start it (`evalmill serve {use.settings.name}`), or correct the url."
    if error.cause == "bad_reply":
        return f"{error} Check that the url is the root of an OpenAI-compatible API, usually /v1."
    return f"{error} It may be loading or overloaded: see its log, then try again."
