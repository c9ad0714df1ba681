"""Serving on stdin and stdout, or by streamable HTTP.

Over HTTP the URL names the conversation: protocol 2026-07-28 has no sessions to tell clients apart by.
"""

import asyncio
import hmac
import os
import re
import signal
import socket
from collections.abc import Callable
from typing import Any, cast

import uvicorn
from aiohttp import web
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from handrail.base.errors import ForbiddenError, UsageError
from handrail.base.settings import Settings
from handrail_server.http.guards import Sites, own_token

ID = r"[A-Za-z0-9_-]{1,64}"
_UNNAMED = "Connect to /mcp/ID, with an ID of this client's own: up to 64 letters, digits, - or _."


async def serve_stdio(server: Server[Any], on_ready: Callable[[], None]) -> None:
    """Until stdin ends. SIGINT and SIGTERM end the calls in progress, and then the process."""
    async with stdio_server() as (reading, writing):
        serving = asyncio.create_task(server.run(reading, writing, server.create_initialization_options()))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        on_ready()
        await asyncio.wait([serving])
        if serving.cancelled():
            # The SDK reads stdin in a thread that can't be interrupted, and an ordinary exit would wait for it.
            os._exit(0)
        serving.result()


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, UnicodeError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"Can't listen on {host} port {port} ({cause}). Choose another with --port.") from error


class Endpoint:
    """An ASGI application. With `only`, that conversation is served at /mcp, and no other."""

    def __init__(self, server: Server[Any], settings: Settings, host: str, only: str | None) -> None:
        self._transport = StreamableHTTPSessionManager(server)
        self._sites = Sites(host, settings.allowed_hosts)
        self._token = own_token(settings).encode()
        self._only = only

    async def serve(self, listener: socket.socket) -> None:
        """Until SIGINT or SIGTERM."""
        config = uvicorn.Config(
            self, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=2
        )
        async with self._transport.run():
            await uvicorn.Server(config).serve([listener])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        conversation = self._conversation_at(scope["path"])
        if refusal := self._refusal(Request(scope), conversation):
            await refusal(scope, receive, send)
        else:
            await self._transport.handle_request(
                {**scope, "path_params": {"conversation": conversation}}, receive, send
            )

    def _conversation_at(self, path: str) -> str | None:
        found = re.fullmatch(rf"/mcp(?:/({ID}))?/?", path)
        named = found and (found[1] or self._only)
        return named if self._only in (None, named) else None

    def _refusal(self, request: Request, conversation: str | None) -> Response | None:
        try:
            # It reads only the headers, which the two kinds of request give alike.
            self._sites.check(cast(web.Request, request))
        except ForbiddenError as error:
            return _error(403, str(error))
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode("latin-1"), self._token):
            return _error(401, "Send Handrail's token as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
        if conversation is None:
            return _error(400, f"This server has only {self._only}, at /mcp." if self._only else _UNNAMED)
        return None


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": types.INVALID_REQUEST, "message": message}}
    return JSONResponse(body, status, headers)
