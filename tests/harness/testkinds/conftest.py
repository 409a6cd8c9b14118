import pytest_asyncio

from tests.sandbox.boxes import KINDS, opened


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=KINDS)
async def sandbox(request):
    async with opened(request.param, slots=2) as sandbox:
        yield sandbox
