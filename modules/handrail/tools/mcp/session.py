"""One connection to one server. Only this module loads the MCP SDK."""

import json
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from handrail.base.errors import UsageError
from handrail.base.settings import McpServer

MAX_TOOLS = 100


@asynccontextmanager
async def connect(settings: McpServer, error_log: Path) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        if settings.url:
            headers = {"Authorization": f"Bearer {_variable(settings.token_env)}"} if settings.token_env else {}
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
            transport = streamable_http_client(settings.url, http_client=http)
        else:
            program, *words = shlex.split(settings.command or "")
            # Never in the workspace: `npx` and `python -m` would prefer what a cloned repository has put there.
            command = StdioServerParameters(
                command=os.path.expanduser(program),
                args=[*words, *settings.args],
                env=settings.env | {name: _variable(name) for name in settings.pass_env},
                cwd=Path(settings.cwd or "~").expanduser(),
            )
            error_log.parent.mkdir(parents=True, exist_ok=True)
            transport = stdio_client(command, stack.enter_context(error_log.open("w")))
        yield await stack.enter_async_context(Client(transport, cache=None))


async def list_tools(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > MAX_TOOLS:
        raise UsageError(f"it offers more than {MAX_TOOLS} tools, which is more than a model can be sent")
    return tools


async def call(client: Client, name: str, arguments: dict[str, Any]) -> tuple[str, bool, Any]:
    """The result as text, whether it is a failure, and its structured form if it has one."""
    result = await client.call_tool(name, arguments)
    text = "\n".join(map(_text_of, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    return text or "(no output)", bool(result.is_error), result.structured_content


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return f"[A link to {uri}]"
    return f"[Content of type {block.type}, which Handrail can't pass on]"


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"the variable {name} is not set")
    return os.environ[name]
