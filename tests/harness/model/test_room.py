import pytest

from evalmill.model.room import NoRoom, room_in, with_less_room
from evalmill.settings import ModelSettings


def limits_tried(words, room, wanted=1000):
    settings, tried = ModelSettings(name="m", max_tokens=wanted), []
    while settings and settings.max_tokens > room:
        overflow = NoRoom("", room_in(words(settings.max_tokens)))
        settings = with_less_room(settings, overflow, wanted)
        tried.append(settings and settings.max_tokens)
    return tried


def exact(room):
    return lambda _: f"maximum context length is 4096 tokens ({4096 - room} in the messages)"


def test_exact_numbers_need_one_more_request():
    assert limits_tried(exact(300), 300) == [299]


@pytest.mark.parametrize("room", [-50, 0, 10])
def test_no_room_needs_none(room):
    assert limits_tried(exact(room), room) == [None]


@pytest.mark.parametrize(
    "words",
    [
        lambda _: "Too long.",
        lambda limit: f"context length is 4096, and it has at least {4097 - limit} input tokens",
        lambda limit: f"You passed {4097 - limit} input tokens. The context length is only 4096",
    ],
)
@pytest.mark.parametrize("room", [0, 60, 300, 990])
def test_without_exact_numbers_most_of_the_room_is_found_in_a_few_steps(words, room):
    *_, last = tried = limits_tried(words, room)
    assert len(tried) <= 14
    assert last is None if room == 0 else 0.74 * room <= last <= room
