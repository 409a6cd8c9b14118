import asyncio

import pytest

from evalmill.model import TransportFault
from evalmill.model.patience import Patience
from evalmill.model.server import ModelServer
from evalmill.settings import ModelSettings
from tests.support.scripted_model import Pieces, event
from tests.support.virtual_time import in_virtual_time

HOURS = 20 * 3600


async def gave_up_after(patience, pauses, max_tokens=768, text=True, unseen=False):
    """None if it never did. Something comes after each pause."""
    clock = asyncio.get_running_loop().time
    began = clock()
    try:
        async with patience.waiting(max_tokens, unseen=unseen) as wait:
            for pause in pauses:
                await asyncio.sleep(pause)
                wait.heard(text=text)
    except TimeoutError:
        return round(clock() - began)
    return None


@pytest.mark.parametrize(
    ("limits", "pauses", "more", "expected"),
    [
        ({}, [10] * 1000, {}, None),
        ({}, [10, 10, HOURS], {}, 620),
        ({}, [1200], {}, None),
        ({}, [HOURS], {}, 1800),
        ({}, [6000], {"max_tokens": 32768}, None),
        ({}, [10] * 1000, {"text": False}, 1800),
        ({"total": 100}, [10] * 1000, {}, 100),
        ({"total": 9000}, [10, 8000], {}, None),
        ({"silence": 30}, [10] * 1000, {}, None),
        ({"silence": 30}, [HOURS], {}, 30),
        ({"silence": 5000}, [10, 4000], {}, None),
    ],
)
@in_virtual_time
async def test_when_a_request_is_given_up(limits, pauses, more, expected):
    assert await gave_up_after(Patience(**limits), pauses, **more) == expected


@in_virtual_time
async def test_a_server_that_streams_may_be_silent_only_while_it_writes_for_others():
    patience = Patience()
    queued = asyncio.create_task(gave_up_after(patience, [1200]))
    await gave_up_after(patience, [10] * 120)
    assert await queued is None
    assert await gave_up_after(patience, [HOURS]) == 600
    assert await gave_up_after(patience, [1200], unseen=True) is None


@in_virtual_time
async def test_a_stream_that_a_proxy_held_back_does_not_shorten_the_wait():
    patience = Patience()
    for _ in range(2):
        assert await gave_up_after(patience, [1200, 0, 0]) is None


async def test_a_limit_that_has_passed_before_the_request_begins_is_a_timeout():
    assert await gave_up_after(Patience(total=1e-12), [HOURS]) is not None


async def test_silence_in_the_middle_of_a_reply_is_a_timeout(model):
    model.script = Pieces([event({"choices": [{"delta": {"content": "a"}}]}), asyncio.Future])
    async with ModelServer(model.url, silence=0.05) as server:
        with pytest.raises(TransportFault, match=r"Nothing came from .* for 0\.05 s") as raised:
            await server.ask(ModelSettings(name="scripted"), "p", 0)
    assert raised.value.cause == "timeout"
