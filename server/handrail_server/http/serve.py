"""Putting the server together, listening, and letting go."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from yarl import URL

from handrail.base.errors import UsageError
from handrail.insight.meter import Meter
from handrail.runtime.handrail import Handrail
from handrail_server.http.api import ROUTES
from handrail_server.http.dispatch import Dispatcher
from handrail_server.http.guards import Sites
from handrail_server.http.identity import Identity
from handrail_server.http.pages import Pages
from handrail_server.http.routing import Server
from handrail_server.serving.links import ApprovalLinks
from handrail_server.serving.model_setup import ModelSetup
from handrail_server.serving.queue_worker import QueueWorker
from handrail_server.serving.service import Service
from handrail_server.serving.webhook import Webhook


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
    server = Server(
        service, Identity(service, operator), setup, workspace, ApprovalLinks(service), Meter(handrail.store)
    )
    app = _application(server, Sites(host, handrail.settings.allowed_hosts, handrail.settings.public_url))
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
        async with service.running(), Webhook(service, server.links, operator).running(), worker as working:
            url = URL.build(scheme="http", host=shown, port=runner.addresses[0][1])
            yield Listening(str(url), server.identity.token, working)
    finally:
        await setup.cancel()
        await runner.cleanup()


async def _service(handrail: Handrail, workspace: Path, multi_user: bool) -> Service:
    if (cluster := handrail.store.cluster) is None:
        return Service(handrail, multi_user=multi_user)
    from handrail_server.serving.shared import SharedService

    await (cluster.volume.check_others() if multi_user else cluster.volume.share(workspace))
    return SharedService(handrail, cluster.schedule, multi_user=multi_user)


def _application(server: Server, sites: Sites) -> web.Application:
    app, dispatcher = web.Application(), Dispatcher(server, sites)
    for route in ROUTES:
        app.router.add_route(route.method, route.path, partial(dispatcher.handle, route))
    app.router.add_route("*", r"/{rest:[\s\S]*}", Pages(sites).handle)
    return app
