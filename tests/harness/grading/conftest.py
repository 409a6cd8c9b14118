import pytest_asyncio

from tests.sandbox.boxes import opened


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sandbox():
    async with opened("local", slots=2) as sandbox:
        yield sandbox
