"""Routes as typed functions. The same annotations validate a request and describe it in the OpenAPI file."""

import asyncio
import base64
import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from handrail.authoring.library import Library
from handrail.base.errors import NotFoundError, UsageError
from handrail.base.folders import own_folder, user_workspace
from handrail.base.values import Value
from handrail.insight.meter import Meter
from handrail.run.state import Run
from handrail.runtime.handrail import Handrail
from handrail_server.http.identity import Identity, User
from handrail_server.serving.links import ApprovalLinks
from handrail_server.serving.model_setup import ModelSetup
from handrail_server.serving.service import Service
from handrail_server.serving.view import View

MAX_BODY_BYTES = 1_000_000

Handler = TypeVar("Handler", bound=Callable[..., Any])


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
    def key(self) -> str | None:
        return self.request.headers.get("Idempotency-Key")

    @property
    def workspace(self) -> Path:
        owner = self.user.owner
        return user_workspace(self.handrail.settings.home, owner) if owner else self.server.workspace

    def library(self, view: View | None = None) -> Library:
        folder = own_folder(self.handrail.settings.home, self.user.owner)
        return Library(folder, view.summary.workspace if view else self.workspace)

    async def view(self, conversation_id: str | None = None) -> View:
        """The caller's conversation; by default the one in the path."""
        name = self.request.match_info["conversation_id"] if conversation_id is None else conversation_id
        return await self.service.view(name, self.user.owner)

    async def run(self, run_id: str) -> tuple[View, Run]:
        """Someone else's run is one that does not exist."""
        if (name := await self.handrail.store.runs.conversation_of(run_id, self.user.owner)) is None:
            raise NotFoundError(f"There is no run {run_id[:80]!r}. Check its id in the list of runs.")
        view = await self.view(name)
        if run_id not in view.summary.runs.all:
            await view.catch_up()
        return view, view.summary.runs.all[run_id]


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Any]
    parts: tuple[str, ...]
    body: type[BaseModel] | None
    query: type[BaseModel] | None
    returns: type[BaseModel] | str
    """A model, or the content type of something else."""
    status: int
    public: bool
    for_operator: bool
    client_only: bool
    """It serves one screen of the web client, and changes with it. Every other route is a promise."""
    max_body: int
    cost: float
    """How many requests it counts as against the rate limit."""

    async def __call__(self, call: Call, **given: Any) -> Any:
        given |= {name: call.request.match_info[name] for name in self.parts}
        if inspect.iscoroutinefunction(self.handler):
            return await self.handler(call, **given)
        return await asyncio.to_thread(self.handler, call, **given)


class Routes(list[Route]):
    def __call__(
        self,
        method: str,
        path: str,
        *,
        returns: type[BaseModel] | str | None = None,
        status: int = 200,
        public: bool = False,
        for_operator: bool = False,
        client_only: bool = False,
        max_body: int = MAX_BODY_BYTES,
        cost: float = 1,
    ) -> Callable[[Handler], Handler]:
        """A handler takes a `Call`, and a `body` or a `query` if it names one. It is also given each part of the
        path that it names. One that is not `async` runs in a thread. If it makes its own response, `returns` says what
        is in it."""

        def add(handler: Handler) -> Handler:
            hints = get_type_hints(handler)
            parts = tuple(name for name in hints if f"{{{name}}}" in path)
            given = parts, hints.get("body"), hints.get("query"), returns or hints["return"]
            self.append(Route(method, path, handler, *given, status, public, for_operator, client_only, max_body, cost))
            return handler

        return add


def from_base64(text: str, refusal: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise UsageError(refusal) from None


class Done(Value):
    ok: bool = True
