"""The server: putting it together, listening, taking each request to its route, and letting go."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from weakref import WeakValueDictionary

from aiohttp import web
from pydantic import BaseModel, ValidationError
from yarl import URL

from handrail.base.errors import ConflictError, TooLargeError, UsageError
from handrail.base.values import explain
from handrail.insight.meter import Meter
from handrail.runtime.handrail import Handrail
from handrail.store.stored_responses import StoredResponse
from handrail_server.http.api import ROUTES
from handrail_server.http.guards import Identity, Rate, Sites, UnauthorizedError, User
from handrail_server.http.pages import by_way_of_client, client_files, page_for
from handrail_server.http.routing import Call, Route, Server, as_json, failure
from handrail_server.serving.answering import ApprovalLinks
from handrail_server.serving.model_setup import ModelSetup
from handrail_server.serving.service import Service
from handrail_server.serving.shared import QueueWorker, SharedService
from handrail_server.serving.webhook import Webhook

_NOBODY = User("", "")
_STRANGERS_A_SECOND = 10
_BODY_SECONDS = 120


@dataclass(frozen=True)
class Listening:
    url: str
    token: str | None
    working: asyncio.Task[None] | None
    """The worker within a server that shares PostgreSQL."""

    @property
    def link(self) -> str:
        """The token is in the fragment, which a browser sends to nobody."""
        return f"{self.url}/" + (f"#token={quote(self.token, safe='')}" if self.token else "")


@asynccontextmanager
async def serving(
    handrail: Handrail, workspace: Path, operator: str, *, host: str, port: int, multi_user: bool, works: bool = True
) -> AsyncIterator[Listening]:
    service, setup = await _service(handrail, workspace, multi_user), ModelSetup(handrail)
    identity, links = Identity(service, operator), ApprovalLinks(service)
    server = Server(service, identity, setup, workspace, links, Meter(handrail.store))
    app = Dispatcher(server, Sites(host, handrail.settings.allowed_hosts, handrail.settings.public_url)).application()
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=2)
    await runner.setup()
    try:
        # Listening comes first: a server that can't must not start any work.
        try:
            await web.TCPSite(runner, host, port, backlog=2048).start()
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UsageError(f"Can't listen on {host} port {port} ({cause}). Choose another with --port.") from error
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        worker = QueueWorker(handrail).running() if works and handrail.store.cluster else nullcontext()
        async with service.running(), Webhook(service, links, operator).running(), worker as working:
            url = URL.build(scheme="http", host=shown, port=runner.addresses[0][1])
            yield Listening(str(url), identity.token, working)
    finally:
        await setup.cancel()
        await runner.cleanup()


async def _service(handrail: Handrail, workspace: Path, multi_user: bool) -> Service:
    if (cluster := handrail.store.cluster) is None:
        return Service(handrail, multi_user=multi_user)
    await (cluster.volume.check_others() if multi_user else cluster.volume.share(workspace))
    return SharedService(handrail, cluster.schedule, multi_user=multi_user)


class Dispatcher:
    """A request's way to its route: the guards, the token, the query and the body, and an idempotency key."""

    def __init__(self, server: Server, sites: Sites) -> None:
        self._server = server
        self._sites = sites
        self._files = client_files()
        self._store = server.service.handrail.store
        self._rate = Rate(server.service.handrail.settings.rate_limit)
        self._strangers = Rate(_STRANGERS_A_SECOND)
        self._keys: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def application(self) -> web.Application:
        app = web.Application()
        for route in ROUTES:
            app.router.add_route(route.method, route.path, partial(self._handle, route))
        app.router.add_route("*", r"/{rest:[\s\S]*}", partial(self._handle, None))
        return app

    async def _handle(self, route: Route | None, request: web.Request) -> web.StreamResponse:
        try:
            self._sites.check(request)
            if route is None:
                return await page_for(request, self._files)
            self._store.check_reachable()
            call = Call(request, self._server, await self._admit(route, request))
            given = {"query": _parse(route.query, dict(request.query))} if route.query else {}
            if route.method == "GET":
                return await route.serve(call, **given)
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

    async def _change(self, route: Route, call: Call, given: dict[str, Any]) -> web.StreamResponse:
        key, stored = call.key, self._store.responses
        try:
            if key is None or route.method != "POST" or route.public:
                return await route.serve(call, **given)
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
                response = await route.serve(call, **given)
                assert isinstance(response, web.Response) and isinstance(response.body, bytes)
                await stored.keep(call.user.owner, key, StoredResponse(fingerprint, response.status, response.body))
                return response
        except Exception as error:
            return failure(error)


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
