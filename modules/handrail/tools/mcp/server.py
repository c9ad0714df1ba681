"""Keeping one server connected, so that its faults cost nothing but its own tools."""

import asyncio
import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handrail.base.settings import McpServer
from handrail.base.text import one_line
from handrail.tools.tool import ToolError

if TYPE_CHECKING:
    from mcp import Client, types

RETRY_SECONDS = 30


class ServerConnection:
    def __init__(self, name: str, settings: McpServer, error_log: Path) -> None:
        self.name = name
        self.settings = settings
        self.tools: list[types.Tool] = []
        """As last listed. They stay while it is down, so that a call can say what is wrong."""
        self.fault: str | None = None
        self._error_log = error_log
        self._client: Client | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._tried = asyncio.Event()
        self._tried_at = 0.0

    async def wake(self) -> None:
        """Wait for the first try to connect. Later tries run in the background, so a hang is paid for once."""
        if self.fault is None:
            await self._connected()
        elif time.monotonic() - self._tried_at > RETRY_SECONDS:
            self._start()

    async def call(self, tool: str, arguments: dict[str, Any], *, again: bool = False) -> tuple[str, bool, Any]:
        from mcp import MCPError, SessionNotFoundError, types

        from handrail.tools.mcp.session import call

        client = await self._connected()
        if client is None:
            raise ToolError("unavailable", f"{self.fault} Do without it, or tell the user.", retry=True)
        try:
            async with asyncio.timeout(self.settings.timeout):
                return await call(client, tool, arguments)
        except Exception as error:
            forgotten = isinstance(error, SessionNotFoundError)
            if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED and not forgotten:
                raise ToolError("tool_failed", f"The MCP server {self.name} refused: {_cause(error)}") from error
            # It may be stuck or dead, so the next call gets a new connection.
            if client is self._client:
                await self.aclose()
            # It was not run. But after a call to an unlisted tool the SDK asks for the list, and that can fail too.
            if forgotten and not again and any(listed.name == tool for listed in self.tools):
                return await self.call(tool, arguments, again=True)
            late = isinstance(error, TimeoutError)
            what = f"gave no answer in {self.settings.timeout:g} seconds" if late else f"failed ({_cause(error)})"
            message = f"The MCP server {self.name} {what}. The call may have taken effect all the same."
            raise ToolError("timeout" if late else "connection_lost", message, retry=True) from error

    async def aclose(self) -> None:
        keeper, self._keeper, self._client = self._keeper, None, None
        if keeper:
            keeper.cancel()
            await asyncio.gather(keeper, return_exceptions=True)

    async def _connected(self) -> "Client | None":
        self._start()
        await self._tried.wait()
        return self._client

    def _start(self) -> None:
        if self._keeper is None or self._keeper.done():
            self._tried, self._tried_at = asyncio.Event(), time.monotonic()
            self._keeper = asyncio.create_task(self._keep(self._tried))

    async def _keep(self, tried: asyncio.Event) -> None:
        """The SDK's client must be entered and left in one task, and it cancels that task when its transport fails."""
        try:
            if not find_spec("mcp"):
                raise ImportError("it needs the mcp extra: pip install 'handrail[mcp]'")
            from handrail.tools.mcp.session import connect, list_tools

            async with (
                asyncio.timeout(self.settings.start_timeout) as limit,
                connect(self.settings, self._error_log) as client,
            ):
                self.tools = await list_tools(client)
                self._client, self.fault = client, None
                limit.reschedule(None)
                tried.set()
                await asyncio.Future()
        except Exception as error:
            late = f"it did not answer in {self.settings.start_timeout:g} seconds"
            why = late if isinstance(error, TimeoutError) else _cause(error)
            more = f" What it printed is in {self._error_log}." if self._printed() else ""
            self._client, self.fault = None, f"The MCP server {self.name} is not available: {why}.{more}"
        finally:
            tried.set()

    def _printed(self) -> bool:
        return bool(self.settings.command and self._error_log.is_file() and self._error_log.stat().st_size)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or type(error).__name__, 300).rstrip(".")
