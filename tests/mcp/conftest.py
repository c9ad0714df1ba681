import os
import re
from contextlib import asynccontextmanager

import pytest
from mcp import Client

from handrail_server.mcp.conversations import Address
from handrail_server.mcp.server import mcp_server


@pytest.fixture(params=["legacy", "2026-07-28"])
def mode(request):
    return request.param


@pytest.fixture
def connect(rig):
    """The official client, on a server in this process whose own conversation is c1."""

    @asynccontextmanager
    async def connect(mode="legacy", follow_hooks=False, **options):
        async with (
            mcp_server(Address("c1", str(rig.workspace)), "owner", follow_hooks=follow_hooks) as server,
            Client(server, mode=mode, **options) as client,
        ):
            yield client

    return connect


@pytest.fixture
def url(rig, monkeypatch):
    """Of `handrail mcp --http`, whose token is in the environment."""
    monkeypatch.setenv("HANDRAIL_TOKEN", os.urandom(16).hex())
    with rig.spawn("mcp", "--http", "--port", "0") as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/mcp", process.stderr.readline())[0]
        finally:
            process.kill()
        assert process.stdout.read() == ""
