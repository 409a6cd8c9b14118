import pytest

from evalmill.grading import Grader
from evalmill_sandbox import open_sandbox
from tests.support.needs import need_program


@pytest.fixture
async def sandbox():
    need_program("bwrap")
    async with open_sandbox("local", slots=1) as opened:
        yield opened


@pytest.fixture
def grader(sandbox):
    return Grader(sandbox)
