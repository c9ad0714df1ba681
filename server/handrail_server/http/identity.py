"""Who is asking. A token comes as `Authorization: Bearer`, or from the web client in a header of its own.

It never comes in a cookie, which a browser would send to every other port of the host too.
"""

import hmac
import secrets
from dataclasses import dataclass

from aiohttp import web

from handrail.base.errors import ForbiddenError, StoreError
from handrail.base.files import replace_file
from handrail.base.settings import Settings
from handrail_server.http.responses import UnauthorizedError
from handrail_server.serving.service import Service

_CLIENT_HEADER = "Handrail-Token"
"""It leaves `Authorization` free for a proxy that asks for a password."""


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
            token = request.headers.get(_CLIENT_HEADER, "")
        if not token:
            raise UnauthorizedError("A token is needed: open the server's link, or send Authorization: Bearer TOKEN.")
        return await self.of_token(token.strip())

    async def of_operator(self, request: web.Request) -> User:
        """Who asks for what concerns every user. The `metrics_token` is good for nothing else."""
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
