import asyncio
import threading

import pytest

from evalmill.concurrency import off_loop_if_long, run_blocking

LONG = "x" * 250_000


class HeldReader:
    """Counts the threads that it is on, and holds them until it is let go."""

    def __init__(self):
        self.go, self.read = threading.Event(), []
        self._before = set(threading.enumerate())

    def __call__(self, text):
        self.go.wait()
        self.read.append(text)
        return text[-3:]

    async def threads(self):
        for _ in range(10):
            await asyncio.sleep(0)
        return len(set(threading.enumerate()) - self._before)


@pytest.fixture
def reader():
    yield (held := HeldReader())
    held.go.set()


async def test_long_texts_that_come_together_are_read_two_at_a_time(reader):
    ends = [f"{number:03}" for number in range(250)]
    readings = asyncio.gather(*(off_loop_if_long(reader, LONG[:5000] + end) for end in ends))
    assert await reader.threads() == 2
    assert await off_loop_if_long(len, "short") == 5
    reader.go.set()
    assert await readings == ends


async def test_a_cancelled_reading_keeps_its_turn_and_a_waiting_one_is_never_begun(reader):
    readings = [asyncio.create_task(off_loop_if_long(reader, LONG + each)) for each in "abcd"]
    await reader.threads()
    for each in readings[:3]:
        each.cancel()
    assert await reader.threads() == 2
    reader.go.set()
    assert await readings[3] == "xxd"
    assert LONG + "c" not in reader.read


async def test_a_reading_that_raises_gives_its_turn_back():
    for _ in range(3):
        with pytest.raises(ValueError, match="invalid literal"):
            await off_loop_if_long(int, LONG)


async def test_readers_may_themselves_wait_for_a_reading():
    both = threading.Barrier(2)

    def nested(text):
        both.wait()
        return run_blocking(off_loop_if_long(len, text))

    readings = (off_loop_if_long(nested, LONG) for _ in range(2))
    assert await asyncio.gather(*readings) == [len(LONG)] * 2
