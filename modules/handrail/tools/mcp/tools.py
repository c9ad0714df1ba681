"""The servers' tools as Handrail's own: named `mcp__SERVER__TOOL`, and under its limits and permissions."""

import asyncio
import hashlib
import json
import os
import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

from handrail.base.settings import Settings
from handrail.llm.messages import ToolSpec
from handrail.tools.mcp.server import ServerConnection
from handrail.tools.tool import Access, Arguments, CallContext, Tool, ToolError, ToolOutput

if TYPE_CHECKING:
    from mcp import types

_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 2000
# Providers refuse the whole request if one tool has any of these at the top of its schema.
_CHOICES = ("anyOf", "oneOf", "allOf")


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
