"""What is refused before a request is looked at: a foreign Host or Origin, and too many requests."""

import ipaddress
import time
from collections.abc import Collection
from functools import lru_cache

from aiohttp import web
from yarl import URL

from handrail.base.errors import ForbiddenError, TooManyError

_BURST_SECONDS = 20
_CALLERS_KEPT = 10_000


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
