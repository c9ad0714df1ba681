"""The servers' tools as Handrail's own: named `mcp__SERVER__TOOL`, and under its limits and permissions."""

import asyncio
import hashlib
import json
import os
import re
import time
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

from handrail.base.settings import McpServer, Settings
from handrail.base.text import one_line
from handrail.llm.messages import ToolSpec
from handrail.tools.tool import Access, Arguments, CallContext, Tool, ToolError, ToolOutput, Writes

if TYPE_CHECKING:
    from mcp import Client, types

RETRY_SECONDS = 30

_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 2000
# Providers refuse the whole request if one tool has any of these at the top of its schema.
_CHOICES = ("anyOf", "oneOf", "allOf")


class ServerConnection:
    """Keeps one server connected, so that its faults cost nothing but its own tools."""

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
            printed = self.settings.command and self._error_log.is_file() and self._error_log.stat().st_size
            more = f" What it printed is in {self._error_log}." if printed else ""
            self._client, self.fault = None, f"The MCP server {self.name} is not available: {why}.{more}"
        finally:
            tried.set()


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or type(error).__name__, 300).rstrip(".")


class _AnyArguments(Arguments):
    """Any arguments at all: the server checks them."""

    model_config = ConfigDict(extra="allow")


class RemoteTool(Tool[_AnyArguments]):
    arguments = _AnyArguments

    def __init__(self, server: ServerConnection, listed: "types.Tool") -> None:
        self._server = server
        self._listed = listed
        self.name = _name(server.name, listed.name)
        self.description = (listed.description or listed.name)[:_LONGEST_DESCRIPTION]
        hinted = bool(listed.annotations and listed.annotations.read_only_hint)
        self.repeatable = hinted if server.settings.read_only is None else self._among(server.settings.read_only)

    @property
    def available(self) -> bool:
        return self._server.fault is None

    def spec(self) -> ToolSpec:
        schema = self._listed.input_schema
        parts = [*(part for key in _CHOICES for part in schema.get(key, ()) if isinstance(part, dict)), schema]
        properties = {name: field for part in parts for name, field in (part.get("properties") or {}).items()}
        kept = {key: value for key, value in schema.items() if key not in (*_CHOICES, "not", "enum", "$schema")}
        parameters = kept | {"type": "object", "properties": properties, "required": schema.get("required") or []}
        return ToolSpec(name=self.name, description=self.description, parameters=_with_items(parameters))

    def narrow(self, access: Access) -> ToolSpec | None:
        """No spec if it has a `$ref`, which would point to nothing once it is part of a guided reply's schema."""
        spec = self.spec()
        usable = (self.repeatable or access.write_workspace) and '"$ref"' not in json.dumps(spec.parameters)
        return spec if usable else None

    async def permit(self, arguments: _AnyArguments, context: CallContext) -> None:
        if not (self.repeatable or context.access.write_workspace):
            raise ToolError("read_only", f"This stage is read-only, and {self.name} may change things.")
        if not self._among(self._server.settings.allow):
            prompt = f"Call {self._listed.name} on the MCP server {self._server.name}?"
            detail = json.dumps(arguments.model_dump(), ensure_ascii=False, indent=2)
            await context.require("mcp", scope=self.name, prompt=prompt, detail=detail)

    def writes(self, arguments: _AnyArguments, access: Access) -> Writes:
        return Writes() if self.repeatable else Writes(None, f"The tool {self.name} was called.", is_logged=False)

    async def run(self, arguments: _AnyArguments, context: CallContext) -> ToolOutput:
        text, failed, data = await self._server.call(self._listed.name, arguments.model_dump())
        if failed:
            raise ToolError("tool_failed", text)
        return ToolOutput(text, data=data)

    def _among(self, globs: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name, glob) for glob in globs for name in (self._listed.name, self.name))


class McpTools:
    """Servers start when their tools are first wanted, and serve every conversation of this process."""

    def __init__(self, settings: Settings) -> None:
        logs = settings.home / "mcp"
        self.servers = [ServerConnection(name, own, logs / f"{name}.log") for name, own in settings.mcp.items()]

    async def tools(self, *, confined: bool) -> list[RemoteTool]:
        servers = self._offered(confined)
        await asyncio.gather(*(server.wake() for server in servers))
        return [RemoteTool(server, listed) for server in servers for listed in server.tools]

    def faults(self, *, confined: bool) -> list[str]:
        """The users of a multi-user server are not told of the operator's commands and folders."""
        down = [server for server in self._offered(confined) if server.fault]
        return [f"The MCP server {it.name} is not available." if confined else str(it.fault) for it in down]

    def secrets(self) -> dict[str, str]:
        names = (name for it in self.servers for name in (*it.settings.pass_env, it.settings.token_env or ""))
        return {name: os.environ[name] for name in names if name in os.environ}

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self.servers))

    def _offered(self, confined: bool) -> list[ServerConnection]:
        return [server for server in self.servers if server.settings.users or not confined]


def _with_items(schema: Any) -> Any:
    """The schema with `items` in every array. OpenAI refuses the whole request for one that lacks it."""
    if isinstance(schema, list):
        return [_with_items(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    for word, part in schema.items():
        if word in ("properties", "$defs", "definitions") and isinstance(part, dict):
            mended[word] = {name: _with_items(field) for name, field in part.items()}
        elif word in (*_CHOICES, "items", "prefixItems", "additionalProperties"):
            mended[word] = _with_items(part)
    kind = schema.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        mended.setdefault("items", {})
    return mended


def _name(server: str, tool: str) -> str:
    """A tool's name in a form that every provider takes. A changed one ends in a hash, so two can't become one."""
    full = f"mcp__{server}__{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", full)
    if plain == full and len(full) <= _LONGEST_NAME:
        return full
    return f"{plain[: _LONGEST_NAME - 7]}_{hashlib.sha256(full.encode()).hexdigest()[:6]}"
