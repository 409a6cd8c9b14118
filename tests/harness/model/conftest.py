import pytest

from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings
from tests.support.cluster import free_port
from tests.support.scripted_model import ScriptedModel


@pytest.fixture
def model():
    # Some tests stop it, and no other server may take its port then.
    with ScriptedModel("fine", port=free_port()) as model:
        yield model


@pytest.fixture
def ask(model):
    """One request to the scripted server, which gives `outcome`."""

    async def ask(outcome, prompt="Say it.", *, timeout=30, **settings):
        model.script = outcome
        async with ModelServer(model.url, timeout=timeout) as server:
            return await server.ask(ModelSettings(**{"name": "scripted", **settings}), prompt, 7)

    return ask
