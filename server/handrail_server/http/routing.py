"""Routes as typed functions. The same annotations validate a request and describe it in the OpenAPI file."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from aiohttp import web
from pydantic import BaseModel, ConfigDict

from handrail.authoring.library import Library
from handrail.base.folders import own_folder, user_workspace
from handrail.base.values import Value
from handrail.insight.meter import Meter
from handrail_server.http.identity import Identity, User
from handrail_server.serving.links import ApprovalLinks
from handrail_server.serving.model_setup import ModelSetup
from handrail_server.serving.service import Service
from handrail_server.serving.view import View

MAX_BODY_BYTES = 1_000_000

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


class Body(Value):
    """A misspelt field, or "false" for false, is refused: it could otherwise approve something."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Query(Value):
    model_config = ConfigDict(allow_inf_nan=False)


@dataclass(frozen=True)
class Server:
    service: Service
    identity: Identity
    model_setup: ModelSetup
    workspace: Path
    """Of new conversations, on a single-user server."""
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
    def workspace(self) -> Path:
        owner = self.user.owner
        return user_workspace(self.service.handrail.settings.home, owner) if owner else self.server.workspace

    def library(self, view: View | None = None) -> Library:
        folder = own_folder(self.service.handrail.settings.home, self.user.owner)
        return Library(folder, view.summary.workspace if view else self.workspace)

    async def view(self, conversation_id: str | None = None) -> View:
        """The caller's conversation; by default the one in the path."""
        name = self.request.match_info["conversation_id"] if conversation_id is None else conversation_id
        return await self.service.view(name, self.user.owner)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    body: type[BaseModel] | None
    query: type[BaseModel] | None
    returns: type[BaseModel] | str
    """A model, or the content type of something else."""
    status: int
    public: bool
    for_operator: bool
    max_body: int
    cost: float
    """How many requests it counts as against the rate limit."""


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
        max_body: int = MAX_BODY_BYTES,
        cost: float = 1,
    ) -> Callable[[Handler], Handler]:
        """A handler takes a `Call`, and a `body` or a `query` if it names one. If it makes its own response, `returns`
        says what is in it."""

        def add(handler: Handler) -> Handler:
            hints = get_type_hints(handler)
            given = hints.get("body"), hints.get("query"), returns or hints["return"]
            self.append(Route(method, path, handler, *given, status, public, for_operator, max_body, cost))
            return handler

        return add


class Done(Value):
    ok: bool = True
