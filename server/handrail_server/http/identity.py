"""Who is asking. A token comes as `Authorization: Bearer`, or in the cookie that a browser traded it for."""

import hmac
import secrets
from dataclasses import dataclass
from urllib.parse import quote, unquote

from aiohttp import web

from handrail.app.serving.service import Service
from handrail.base.errors import ForbiddenError, StoreError
from handrail.base.files import replace_file
from handrail.base.settings import Settings
from handrail_server.http.responses import UnauthorizedError

_COOKIE_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True, slots=True)
class User:
    name: str
    owner: str | None
    """What their conversations are filed under: None on a single-user server."""


_SCRAPER = User("/metrics", None)
"""No user can have this name, so it has a rate limit of its own."""


def own_token(settings: Settings) -> str:
    """A generated one is kept, so that open tabs outlive a restart."""
    path = settings.home / "token"
    try:
        if not (token := settings.token or (path.read_text("utf-8-sig").strip() if path.exists() else "")):
            replace_file(path, (token := secrets.token_urlsafe(32)) + "\n")
    except (OSError, ValueError) as error:
        raise StoreError(f"Can't keep the server's token in {path}: {error}.") from error
    return token


class Identity:
    def __init__(self, service: Service, operator: str) -> None:
        self.token = None if service.multi_user else own_token(service.handrail.settings)
        self._service = service
        self._operator = User(operator, None)

    async def of_request(self, request: web.Request) -> User:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = unquote(request.cookies.get(_cookie(request), ""))
        if not token:
            raise UnauthorizedError("A token is needed: open the server's link, or send Authorization: Bearer TOKEN.")
        return await self.of_token(token.strip())

    async def of_operator(self, request: web.Request) -> User:
        """For what concerns everyone. The `metrics_token` is good for nothing else."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        wanted = self._service.handrail.settings.metrics_token
        if wanted and scheme.lower() == "bearer" and _is_same(token.strip(), wanted):
            return _SCRAPER
        if (user := await self.of_request(request)).owner:
            raise ForbiddenError("This is the operator's: it takes the `metrics_token`. Yours are at /api/metrics.")
        return user

    async def of_token(self, token: str) -> User:
        if self.token is None:
            if name := await self._service.user_of(token):
                return User(name, name)
        elif _is_same(token, self.token):
            return self._operator
        raise UnauthorizedError("That token is not valid here.")


def _is_same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


def set_cookie(request: web.Request, response: web.Response, token: str | None) -> None:
    """None signs the browser out."""
    response.set_cookie(
        _cookie(request),
        quote(token or "", safe=""),
        max_age=_COOKIE_SECONDS if token else 0,
        path="/api",
        httponly=True,
        samesite="Strict",
        secure=request.headers.get("Origin", "").startswith("https:"),
    )


def _cookie(request: web.Request) -> str:
    """Browsers share cookies between a host's ports, so two servers need two names."""
    port = request.host.rpartition(":")[2]
    return f"handrail-{port}" if port.isdecimal() else "handrail"
