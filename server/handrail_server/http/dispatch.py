"""A request's way to its route: the guards, the token, the query and the body, and an idempotency key."""

import asyncio
import hashlib
from contextlib import nullcontext
from typing import Any
from weakref import WeakValueDictionary

from aiohttp import web
from pydantic import BaseModel, ValidationError

from handrail.base.errors import ConflictError, TooLargeError, UsageError
from handrail.base.values import explain
from handrail.store.stored_responses import StoredResponse
from handrail_server.http.guards import Rate, Sites
from handrail_server.http.identity import User
from handrail_server.http.pages import by_way_of_client
from handrail_server.http.responses import UnauthorizedError, as_json, failure
from handrail_server.http.routing import Call, Route, Server

_NOBODY = User("", "")
_STRANGERS_A_SECOND = 10
_BODY_SECONDS = 120


class Dispatcher:
    def __init__(self, server: Server, sites: Sites) -> None:
        self._server = server
        self._sites = sites
        self._store = server.service.handrail.store
        self._rate = Rate(server.service.handrail.settings.rate_limit)
        self._strangers = Rate(_STRANGERS_A_SECOND)
        self._keys: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def handle(self, route: Route, request: web.Request) -> web.StreamResponse:
        try:
            self._sites.check(request)
            self._store.check_reachable()
            call = Call(request, self._server, await self._admit(route, request))
            given = {"query": _parse(route.query, dict(request.query))} if route.query else {}
            if route.method == "GET":
                result = await route(call, **given)
                return result if isinstance(result, web.StreamResponse) else _respond(route, result)
            call.data = await _read(request, route.max_body)
            given |= {"body": _parse(route.body, call.data)} if route.body else {}
        except UnauthorizedError as error:
            return redirect if (redirect := by_way_of_client(request)) is not None else failure(error)
        except Exception as error:
            return failure(error)
        # A change that has begun is finished, even if the client hangs up.
        return await asyncio.shield(self._change(route, call, given))

    async def _admit(self, route: Route, request: web.Request) -> User:
        """Strangers have their own allowance, so they can't use up a user's."""
        if route.public:
            self._strangers.spend(request.remote or "", route.cost)
            return _NOBODY
        try:
            identity = self._server.identity
            user = await (identity.of_operator if route.for_operator else identity.of_request)(request)
        except UnauthorizedError:
            self._strangers.spend(request.remote or "", 1)
            raise
        self._rate.spend(user.name, route.cost)
        return user

    async def _change(self, route: Route, call: Call, given: dict[str, Any]) -> web.Response:
        key, stored = call.key, self._store.responses
        try:
            if key is None or route.method != "POST" or route.public:
                return _respond(route, await route(call, **given))
            if not (0 < len(key) <= 200 and key.isascii() and key.isprintable()):
                raise UsageError("An Idempotency-Key must be 1 to 200 characters of printable ASCII.")
            fingerprint = hashlib.sha256(call.request.raw_path.encode(errors="replace") + b"\n" + call.data).hexdigest()
            name = f"{call.user.owner or ''}/{key}"
            among_servers = self._store.leases.locked("keys", name) if self._store.cluster else nullcontext()
            async with self._keys.setdefault(name, asyncio.Lock()), among_servers:
                if receipt := await stored.find(call.user.owner, key):
                    if receipt.fingerprint != fingerprint:
                        raise ConflictError("That Idempotency-Key was used for another request. Make a new one.")
                    return as_json(receipt.body, receipt.status)
                response = _respond(route, await route(call, **given))
                assert isinstance(response.body, bytes)
                await stored.keep(call.user.owner, key, StoredResponse(fingerprint, response.status, response.body))
                return response
        except Exception as error:
            return failure(error)


def _respond(route: Route, result: BaseModel | web.Response) -> web.Response:
    return result if isinstance(result, web.Response) else as_json(result, route.status)


async def _read(request: web.Request, limit: int) -> bytes:
    too_large = TooLargeError(f"The body is larger than this route's limit of {limit:,} bytes.")
    if (request.content_length or 0) > limit:
        raise too_large
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            return await request.clone(client_max_size=limit + 1).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (web.RequestPayloadError, ConnectionError, TimeoutError) as error:
        raise UsageError("The body did not arrive whole, or not in the encoding that it names.") from error


def _parse(model: type[BaseModel], given: bytes | dict[str, str]) -> BaseModel:
    try:
        if isinstance(given, dict):
            return model.model_validate(given)
        return model.model_validate_json(given.removeprefix(b"\xef\xbb\xbf").strip() or b"{}")
    except ValidationError as error:
        what = "query" if isinstance(given, dict) else "body"
        raise UsageError(f"The {what} is wrong: {explain(error)[:1000]}.") from None
