import os
from contextlib import asynccontextmanager

import pytest
from mcp import Client

from handrail_server.mcp.conversations import Address
from handrail_server.mcp.server import mcp_server
from tests.support.claude_code import ClaudeCode


@pytest.fixture(autouse=True)
def outside_claude_code(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CLAUDE")]:
        monkeypatch.delenv(name)


@pytest.fixture
def session(rig):
    @asynccontextmanager
    async def session():
        address = Address("unhooked", str(rig.workspace))
        async with mcp_server(address, "owner", follow_hooks=True) as server, Client(server, mode="legacy") as client:
            yield ClaudeCode(rig.workspace, client)

    return session
