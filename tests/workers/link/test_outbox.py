import asyncio
import math
import random

import pytest
from redis import ConnectionError as RedisAway

from evalmill import Reply, Verdict
from evalmill.loop.journal import Entry
from evalmill_scheduler.dispatch.roster import Roster
from evalmill_scheduler.protocol.broker import Broker
from evalmill_scheduler.protocol.messages import BATCH, Checkpointed, Released
from evalmill_workers.faults import Unstorable
from evalmill_workers.link import outbox as module
from evalmill_workers.link.outbox import Outbox


class LossyStream:
    """Refuses some batches, and stores some whose answer it then loses."""

    def __init__(self, dice):
        self.dice, self.batches = dice, []

    async def xadd(self, _, fields):
        await asyncio.sleep(0)
        if self.dice.random() < 0.8:
            self.batches.append(BATCH.load(fields["batch"]))
            if self.dice.random() < 0.9:
                return
        raise RedisAway


@pytest.mark.parametrize("seed", range(20))
async def test_events_arrive_in_order_through_wipes_and_restarts(seed, monkeypatch):
    monkeypatch.setattr(module, "_GATHER_SECONDS", 0)
    monkeypatch.setattr(module, "_RETRY_SECONDS", 0)
    dice, roster, recorded = random.Random(seed), Roster(10), {}
    stream = LossyStream(dice)
    outbox = Outbox(stream, Broker("redis://unused"), "w")
    sending = asyncio.create_task(outbox.send_forever())
    for turn in range(600):
        if turn < 200:
            outbox.put(Released(str(turn)))
        if turn < 300 and dice.random() < 0.1:
            stream.batches.clear()
            roster = dice.choice([roster, Roster(10)])
            outbox.send_again()
        if dice.random() < 0.3:
            (fresh, gap), stream.batches = roster.in_order(stream.batches), []
            for batch in fresh:
                recorded |= {event.dispatch: None for event in batch.events}
                roster.recorded["w"] = batch.number
            if gap:
                outbox.send_again()
            if turn > 300 or dice.random() < 0.5:
                outbox.acknowledge(roster.recorded.get("w", 0))
        await asyncio.sleep(0)
    assert list(recorded) == [str(turn) for turn in range(200)]
    await asyncio.wait_for(outbox.recorded(), 60)
    sending.cancel()


@pytest.mark.parametrize(
    "entry",
    [
        Entry("k", 0, verdict=Verdict(False, score=-math.inf)),
        Entry("k", 0, reply=Reply("text", finish_reason=ValueError)),
        Entry("k", 0, reply=Reply("text", finish_reason=1)),
    ],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
async def test_an_event_that_the_scheduler_could_not_read_is_refused(entry):
    outbox = Outbox(None, Broker("redis://unused"), "w")
    with pytest.raises(Unstorable):
        outbox.put(Checkpointed("d", entry))
    await asyncio.wait_for(outbox.recorded(), 60)
