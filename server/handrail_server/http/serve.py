"""The server: it listens, and takes each request to its route or to the web client's files."""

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
from handrail.base.folders import asset_folder
from handrail.base.values import explain
from handrail.insight.meter import Meter
from handrail.runtime.handrail import Handrail
from handrail.store.users import StoredResponse
from handrail_server.http.api import ROUTES
from handrail_server.http.guards import Identity, Rate, Sites, UnauthorizedError, User
from handrail_server.http.routing import DATA, GUARDED, Call, Route, Server, as_json, failure, refusal
from handrail_server.serving.answering import ApprovalLinks
from handrail_server.serving.model_setup import ModelSetup
from handrail_server.serving.service import Service
from handrail_server.serving.shared import QueueWorker, SharedService
from handrail_server.serving.webhook import Webhook

_NOBODY = User("", "")
_STRANGERS_A_SECOND = 10
_BODY_SECONDS = 120
NOT_BUILT = (
    "This copy of Handrail has no web client, because Node.js was missing when it was set up. "
    "Install Node.js 20.19 or later, then run `make run` or install Handrail again. The API and `handrail chat` work."
)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_PAGE_HEADERS = GUARDED | {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}
_FRAME = "/renderer.html"
# No source is an address. Nor is one a hash or a nonce, with which a renderer could ask any address for a script.
_FRAME_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_FRAME_HEADERS = GUARDED | {
    "Content-Security-Policy": _FRAME_POLICY,
    "Connection-Allowlist": "()",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
}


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
    if cluster := handrail.store.cluster:
        await (cluster.volume.check_others() if multi_user else cluster.volume.share(workspace))
        service: Service = SharedService(handrail, cluster.schedule, multi_user=multi_user)
    else:
        service = Service(handrail, multi_user=multi_user)
    identity, links = Identity(service, operator), ApprovalLinks(service)
    server = Server(service, identity, ModelSetup(handrail), workspace, links, Meter(handrail.store))
    dispatcher = Dispatcher(server, Sites(host, handrail.settings.allowed_hosts, handrail.settings.public_url))
    app = web.Application()
    for route in ROUTES:
        app.router.add_route(route.method, route.path, partial(dispatcher.handle, route))
    app.router.add_route("*", r"/{rest:[\s\S]*}", partial(dispatcher.handle, None))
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
        worker = QueueWorker(handrail).running() if works and cluster else nullcontext()
        webhook = Webhook(service, links, operator).running() if handrail.settings.webhook_url else nullcontext()
        async with service.running(), webhook, worker as working:
            url = URL.build(scheme="http", host=shown, port=runner.addresses[0][1])
            yield Listening(str(url), identity.token, working)
    finally:
        await server.model_setup.cancel()
        await runner.cleanup()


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

    async def handle(self, route: Route | None, request: web.Request) -> web.StreamResponse:
        try:
            self._sites.check(request)
            if route is None:
                return await _page_for(request, self._files)
            self._store.check_reachable()
            call = Call(request, self._server, await self._admit(route, request))
            given = {"query": _parse(route.query, dict(request.query))} if route.query else {}
            if route.method == "GET":
                return await route.serve(call, **given)
            call.data = await _read(request, route.max_body)
            given |= {"body": _parse(route.body, call.data)} if route.body else {}
        except UnauthorizedError as error:
            return redirect if (redirect := _by_way_of_client(request)) is not None else failure(error)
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


def client_files() -> dict[str, Path]:
    """By their paths on the server. Only what is listed is served, so no path from a request ever reaches the disk."""
    folder = asset_folder("web/dist")
    files = {f"/{path.relative_to(folder)}": path for path in folder.rglob("*.*")}
    return files if "/index.html" in files else {}


async def _page_for(request: web.Request, files: dict[str, Path]) -> web.StreamResponse:
    """What is answered where no route matches."""
    path = "/index.html" if request.path == "/" else request.path
    if request.method in ("GET", "HEAD") and path in files:
        keep = "public, max-age=31536000, immutable" if path.startswith("/assets/") else "no-cache"
        headers = _FRAME_HEADERS if path == _FRAME else _PAGE_HEADERS
        file = web.FileResponse(files[path], headers=headers | {"Cache-Control": keep})
        if path == "/index.html":
            # Version 0.1.0 kept the token in this cookie, for 30 days.
            port = request.url.explicit_port
            file.del_cookie(f"handrail-{port}" if port else "handrail", path="/api")
        return file
    if request.path == "/" and not files:
        return web.Response(text=NOT_BUILT, status=503, headers=_PAGE_HEADERS)
    allowed = {method for resource in request.app.router.resources() for method in (await resource.resolve(request))[1]}
    if methods := ", ".join(sorted(allowed - {"*"})):
        response = refusal(405, "method_not_allowed", f"This path takes {methods}.")
        response.headers["Allow"] = methods
        return response
    return refusal(404, "not_found", "There is no such route. /api/openapi.json lists them.")


def _by_way_of_client(request: web.Request) -> web.Response | None:
    """For a download that is opened in a tab of its own, and so has no token: a redirect to the client, which has."""
    # Browsers send this header when they navigate, also over plain HTTP, where they leave out `Sec-Fetch-Mode`.
    is_tab = request.method == "GET" and "Upgrade-Insecure-Requests" in request.headers
    if not (is_tab and request.path.startswith("/api/")):
        return None
    return web.Response(status=303, headers=DATA | {"Location": f"/#download={quote(request.raw_path, safe='')}"})
