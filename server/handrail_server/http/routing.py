"""Routes as typed functions, and their answers.

The same annotations validate a request and describe it in the OpenAPI file.
"""

import asyncio
import base64
import inspect
import logging
import time
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, get_type_hints

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, create_model

from handrail.authoring.library import Library
from handrail.base import errors
from handrail.base.folders import own_folder, user_workspace
from handrail.base.text import encodable
from handrail.base.values import Value
from handrail.insight.meter import Meter
from handrail.run.state import Run
from handrail.runtime.handrail import Handrail
from handrail_server.http.guards import Identity, UnauthorizedError, User
from handrail_server.serving.answering import ApprovalLinks, DeadLinkError
from handrail_server.serving.model_setup import ModelSetup
from handrail_server.serving.service import Service
from handrail_server.serving.views import View

MAX_BODY_BYTES = 1_000_000
DECLARED: list["Route"] = []

Handler = TypeVar("Handler", bound=Callable[..., Any])

GUARDED = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}
DATA = GUARDED | {"Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'", "Cache-Control": "no-store"}
_JSON = DATA | {"Content-Type": "application/json; charset=utf-8"}
_STATUSES: dict[type, int] = {
    errors.UsageError: 400,
    UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    DeadLinkError: 410,
    errors.TooLargeError: 413,
    errors.DamagedLogError: 422,
    errors.TooManyError: 429,
    errors.HandrailError: 503,
}
_DAY = 86_400
_OUTAGE = "The server can't reach its database. Try again shortly. Its operator can run `handrail doctor`."
"""In an outage no token can be checked, so anybody may be reading."""

_log = logging.getLogger(__name__)


class Body(Value):
    """A misspelt field, or "false" for false, is refused: it could otherwise approve something."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Query(Value):
    model_config = ConfigDict(allow_inf_nan=False)


class Page(Query):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(100, ge=1, le=1000)


@dataclass(frozen=True)
class Server:
    service: Service
    identity: Identity
    model_setup: ModelSetup
    workspace: Path
    """The workspace of new conversations, on a single-user server."""
    links: ApprovalLinks
    meter: Meter
    streams: Counter[str] = field(default_factory=Counter)
    """How many each user has open."""


@dataclass(slots=True)
class Call:
    request: web.Request
    server: Server
    user: User
    data: bytes = b""
    """The body as it came."""

    @property
    def service(self) -> Service:
        return self.server.service

    @property
    def handrail(self) -> Handrail:
        return self.server.service.handrail

    @property
    def home(self) -> Path:
        return self.handrail.settings.home

    @property
    def pins(self) -> Path:
        return self.home / "pins"

    @property
    def key(self) -> str | None:
        return self.request.headers.get("Idempotency-Key")

    @property
    def workspace(self) -> Path:
        return user_workspace(self.home, self.user.owner) if self.user.owner else self.server.workspace

    def has_tag(self, tag: str) -> bool:
        return tag in self.request.headers.get("If-None-Match", "")

    def library(self, view: View | None = None) -> Library:
        return Library(own_folder(self.home, self.user.owner), view.summary.workspace if view else self.workspace)

    async def view(self, conversation_id: str) -> View:
        return await self.service.view(conversation_id, self.user.owner)

    async def run(self, run_id: str) -> tuple[View, Run]:
        """Someone else's run is one that does not exist."""
        if (name := await self.handrail.store.runs.conversation_of(run_id, self.user.owner)) is None:
            raise errors.NotFoundError(f"There is no run {run_id[:80]!r}. Check its id in the list of runs.")
        view = await self.view(name)
        if run_id not in view.summary.runs.all:
            await view.catch_up()
        return view, view.summary.runs.all[run_id]


@dataclass(eq=False)
class Route:
    """Decorates a handler, which takes a `Call` and is given whatever else it names: its `body`, its `query`, a part
    of the path, or the caller's `view` or `run` that the path leads to. Any other name is a parameter of the query.
    A handler that is not `async` runs in a thread. One that returns nothing answers `Done`."""

    method: str
    path: str
    returns: type[BaseModel] | str = ""
    """For a handler that makes its own response: the model in it, or the content type of something else."""
    status: int = 200
    etag: bool = False
    """The answer gets an ETag from its bytes, and is a 304 for a caller who has that."""
    public: bool = False
    for_operator: bool = False
    client_only: bool = False
    """It serves one screen of the web client, and changes with it. Every other route is a promise."""
    max_body: int = MAX_BODY_BYTES
    cost: float = 1
    """How many requests it counts as against the rate limit."""

    def __call__(self, handler: Handler) -> Handler:
        hints = get_type_hints(handler, include_extras=True)
        self.handler: Callable[..., Any] = handler
        self._wanted = inspect.signature(handler).parameters
        self._in_query: dict[str, Any] = {
            name: (hints[name], ... if it.default is it.empty else it.default)
            for name, it in self._wanted.items()
            if name not in ("call", "body", "query", "view", "run") and f"{{{name}}}" not in self.path
        }
        self.query = create_model("Query", __base__=Query, **self._in_query) if self._in_query else hints.get("query")
        self.body: type[BaseModel] | None = hints.get("body")
        self.returns = self.returns or (Done if hints["return"] is NoneType else hints["return"])
        DECLARED.append(self)
        return handler

    async def serve(self, call: Call, **given: Any) -> web.StreamResponse:
        given |= {name: getattr(given["query"], name) for name in self._in_query} | call.request.match_info
        if "run_id" in call.request.match_info:
            given["view"], given["run"] = await call.run(given["run_id"])
        elif "view" in self._wanted:
            given["view"] = await call.view(given["conversation_id"])
        arguments = {name: given[name] for name in self._wanted if name != "call"}
        if inspect.iscoroutinefunction(self.handler):
            result = await self.handler(call, **arguments)
        else:
            result = await asyncio.to_thread(self.handler, call, **arguments)
        if self.etag:
            return tagged(call, body := result.model_dump_json(by_alias=True).encode(), tag_of(body))
        return result if isinstance(result, web.StreamResponse) else as_json(result or Done(), self.status)


def from_base64(text: str, refusal: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise errors.UsageError(refusal) from None


class Done(Value):
    ok: bool = True


class ErrorDetail(Value):
    code: str
    message: str
    fields: dict[str, str] | None = None
    """What is wrong with each of a workflow's inputs, or of a form's fields."""


class Failure(Value):
    error: ErrorDetail


def as_json(value: BaseModel | bytes, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = value if isinstance(value, bytes) else value.model_dump_json(by_alias=True).encode()
    return web.Response(body=body, status=status, headers=_JSON | headers if headers else _JSON)


def tag_of(body: bytes) -> str:
    return f'"{len(body):x}-{zlib.crc32(body):x}"'


def unchanged(tag: str) -> web.Response:
    return web.Response(status=304, headers={"ETag": tag})


def tagged(call: Call, body: bytes, tag: str) -> web.Response:
    return unchanged(tag) if call.has_tag(tag) else as_json(body, headers={"ETag": tag})


def markdown_file(text: str, name: str) -> web.Response:
    return attachment(text, f"{name}.md", "text/markdown")


def attachment(text: str, name: str, content_type: str) -> web.Response:
    headers = DATA | {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(text=text, content_type=content_type, headers=headers)


def refusal(status: int, code: str, message: str, fields: dict[str, str] | None = None) -> web.Response:
    advice = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status == 429:
        # A daily cost starts anew at 00:00 UTC.
        advice["Retry-After"] = str(_DAY - int(time.time()) % _DAY if code == errors.QuotaError.code else 1)
    return as_json(Failure(error=ErrorDetail(code=code, message=encodable(message), fields=fields)), status, advice)


def status_of(error: errors.HandrailError) -> int:
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)


def failure(error: Exception) -> web.Response:
    error = errors.no_room(error) or error
    if isinstance(error, errors.HandrailError):
        message = _OUTAGE if isinstance(error, errors.UnreachableError) else str(error)
        return refusal(status_of(error), error.code, message, error.fields)
    _log.error("A request failed", exc_info=error)
    return refusal(500, "fault", errors.own_fault())
