import pytest

from tests.support.served import served


@pytest.fixture
async def api(rig):
    async with served(rig) as client:
        yield client
