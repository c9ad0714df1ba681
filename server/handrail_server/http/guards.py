"""Who is let in: no foreign Host or Origin, nobody who asks too often, and nobody without a token.

A token comes as `Authorization: Bearer`, or from the web client in a header of its own. It never comes in a cookie,
which a browser would send to every other port of the host too.
"""

import hmac
import ipaddress
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from aiohttp import web
from yarl import URL

from handrail.base.errors import ForbiddenError, StoreError, TooManyError, UsageError
from handrail.base.files import replace_file
from handrail.base.settings import Settings
from handrail_server.serving.service import Service

_BURST_SECONDS = 20
_CALLERS_KEPT = 10_000
_CLIENT_HEADER = "Handrail-Token"
"""It leaves `Authorization` free for a proxy that asks for a password."""


class UnauthorizedError(UsageError):
    code = "unauthorized"


class Sites:
    """Another site could point its own name at this address, or send requests here from its pages."""

    def __init__(self, bound: str, allowed: Collection[str], public_url: str | None = None) -> None:
        self._names = {"localhost", bound.lower(), *(name.lower() for name in allowed)}
        self._public = str(URL(public_url).origin()) if public_url else None
        self._names |= {URL(public_url).raw_host or bound} if public_url else set()
        self._local = is_loopback(bound)
        self._is_ours = lru_cache(256)(self._knows)

    def check(self, request: web.Request) -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not self._is_ours(host):
            raise ForbiddenError(f"This server does not answer to the Host {host[:100]!r}. See `allowed_hosts`.")
        if origin is not None and origin != self._public and origin.partition("://")[2].lower() != host.lower():
            raise ForbiddenError(f"Requests from the Origin {origin[:100]!r} are refused: it is another site.")

    def _knows(self, host: str) -> bool:
        try:
            name = URL(f"//{host}").raw_host or ""
            return "@" not in host and (
                name in self._names or ipaddress.ip_address(name).is_loopback or not self._local
            )
        except ValueError:
            return False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Rate:
    """A token bucket for each caller."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._burst = max(per_second * _BURST_SECONDS, 1)
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, caller: str, cost: float) -> None:
        now = time.monotonic()
        left, then = self._buckets.get(caller, (self._burst, now))
        left = min(left + (now - then) * self._rate, self._burst)
        if left < cost:
            raise TooManyError(f"Too many requests: this server takes {self._rate:g} a second from you. Slow down.")
        if len(self._buckets) > _CALLERS_KEPT:
            self._buckets.clear()
        self._buckets[caller] = (left - cost, now)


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
        if self.token is None:
            if name := await self._service.user_of(token.strip()):
                return User(name, name)
        elif _is_same(token, self.token):
            return self._operator
        raise UnauthorizedError("That token is not valid here.")

    async def of_operator(self, request: web.Request) -> User:
        """Who asks for what concerns every user. The `metrics_token` is good for nothing else."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        wanted = self._service.handrail.settings.metrics_token
        if wanted and scheme.lower() == "bearer" and _is_same(token, wanted):
            return _SCRAPER
        if (user := await self.of_request(request)).owner:
            raise ForbiddenError("This is the operator's: it takes the `metrics_token`. Yours are at /api/metrics.")
        return user


def _is_same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.strip().encode(errors="replace"), wanted.encode())
