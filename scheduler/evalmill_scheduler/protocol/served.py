"""What a model server has loaded, so that one sweep never mixes two models."""

import asyncio
from collections.abc import Sequence

from evalmill.errors import EvalmillError, InputError
from evalmill.model.server import ModelServer
from evalmill.model.wire import ServedModel
from evalmill.wording import quote
from evalmill_scheduler.protocol.endpoints import Endpoint

_PROBE_SECONDS = 10.0


def loaded_as(name: str, models: Sequence[ServedModel]) -> str | None:
    """The weights behind the name, where the server tells, and None if it lacks the name."""
    return next((model.root or model.name for model in models if model.name == name), None)


def probe(endpoint: Endpoint) -> list[list[ServedModel]]:
    """The models of each replica that answers. One that does is enough."""
    answers = asyncio.run(_ask_replicas(endpoint))
    listings = [answer for answer in answers if not isinstance(answer, EvalmillError)]
    if not listings:
        raise EvalmillError(f"{answers[0]} Nothing was started.")
    return listings


def served_model(endpoint: Endpoint, name: str, listings: list[list[ServedModel]]) -> str:
    loaded = {loaded_as(name, models) for models in listings}
    if None in loaded:
        offered = sorted({quote(model.name) for models in listings for model in models})
        raise InputError(
            f"The endpoint {endpoint.name} does not serve {quote(name)} on every replica. "
            f"It serves {', '.join(offered[:10]) or 'nothing'}: set the model's name to one."
        )
    if len(loaded) > 1:
        raise EvalmillError(
            f"The replicas of {endpoint.name} serve different weights as {quote(name)}. "
            "Start them all on the same model."
        )
    return loaded.pop() or name


async def _ask_replicas(endpoint: Endpoint) -> list[list[ServedModel] | EvalmillError]:
    async def ask(url: str) -> list[ServedModel] | EvalmillError:
        try:
            async with ModelServer(url, endpoint.key, timeout=_PROBE_SECONDS) as server:
                return await server.models()
        except EvalmillError as error:
            return error

    return await asyncio.gather(*map(ask, endpoint.urls))
