import io
import json
import logging

import pytest

from evalmill_scheduler import logs
from tests.support.cluster import until


class Log:
    def __init__(self):
        self.stream = io.StringIO()
        self.handler = logs.FoldingHandler(self.stream)

    def say(self, message, at=1000.0, **about):
        self.handler.handle(logging.makeLogRecord({"msg": message, "created": at, **about}))

    def lines(self):
        found = map(json.loads, self.stream.getvalue().splitlines())
        return [(line["message"], line.get("repeats")) for line in found]


@pytest.fixture
def log():
    made = Log()
    yield made
    made.handler.flush()


def test_a_flood_becomes_a_few_lines_and_a_count(log):
    for number in range(1000):
        log.say(f"request {number} failed", run=f"1:T/{number}:0")
    log.say("something else")
    first = [(f"request {number} failed", None) for number in range(5)]
    assert log.lines() == [*first, ("something else", None)]
    log.say("request 0 failed", at=1060.0)
    assert log.lines()[6:] == [("request 999 failed", 995), ("request 0 failed", None)]


def test_lines_about_other_sweeps_or_errors_are_not_folded(log):
    for name in "abcdefgh":
        log.say("it is finished", sweep=name)
        log.say("it raised", exc_info=(KeyError, KeyError(name), None))
    assert len(log.lines()) == 16


def test_the_count_comes_though_no_other_line_does(log):
    log.say("again", at=1000.0)
    for _ in range(5):
        log.say("again", at=1059.99)
    until(lambda: log.stream.getvalue().count("\n") == 6, "the count")
    assert log.lines()[-1] == ("again", 1)
