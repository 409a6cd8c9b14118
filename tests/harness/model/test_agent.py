import pytest

from evalmill import Harness, InputError, ModelAgent
from evalmill.model import TransportFault, agent
from tests.support.scripted_model import Answer, Drop, ScriptedModel, Status


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(agent, "backoff_seconds", lambda retry, retry_after: 0.01)


async def test_transport_retries_are_neither_attempts_nor_the_runs_time():
    replies = [Status(429), Status(503), Drop(midway=True), Answer("7", usage=(10, 5))]
    with ScriptedModel(lambda request: replies[request.repeat]) as model:
        asked = ModelAgent("scripted", model.url, prices=(1e5, 2e5))
        result = await Harness(asked, str.isdigit).run("t")
    [attempt] = result.attempts
    assert (attempt.reply.transport_retries, attempt.reply.waited) == (3, pytest.approx(0.03))
    assert (result.output, result.usage.tokens, result.usage.cost) == ("7", 15, 2)


async def test_a_server_that_stays_broken_is_a_fault():
    with ScriptedModel(Status(500)) as model, pytest.raises(TransportFault):
        await Harness(ModelAgent("scripted", model.url, retries=2), bool).run("t")
    assert len(model.requests) == 3


@pytest.mark.parametrize("prices", [1.0, (1,), {"prompt": 1, "completion": 2}, (-1, 1)])
def test_prices_are_a_pair_of_amounts(prices):
    with pytest.raises(InputError, match="prices"):
        ModelAgent("scripted", prices=prices)
