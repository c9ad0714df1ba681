"""How runs have gone: a user's own as JSON, and everyone's for Prometheus."""

from aiohttp import web
from pydantic import Field

from handrail.insight.metrics import Metrics
from handrail.insight.prometheus import CONTENT_TYPE, exposition
from handrail.store.tallies import EVERYONE
from handrail_server.http.responses import DATA
from handrail_server.http.routing import Call, Query, Routes

routes = Routes()


class Window(Query):
    days: float = Field(7, gt=0, le=366, description="Count the runs that started within this many days")
    workflow: str | None = None


class ScrapeWindow(Query):
    days: float = Field(1, gt=0, le=366, description="Count the runs that started within this many days")


@routes("GET", "/api/metrics", cost=10)
async def get_metrics(call: Call, query: Window) -> Metrics:
    """How your runs have gone, by workflow, version and stage."""
    return await call.server.meter.measure(call.user.owner, call.library(), query.days, query.workflow)


@routes("GET", "/metrics", returns="text/plain", for_operator=True, cost=10)
async def scrape_metrics(call: Call, query: ScrapeWindow) -> web.Response:
    """Everyone's runs, for Prometheus. It takes the `metrics_token`, or a single-user server's own."""
    metrics = await call.server.meter.measure(EVERYONE, call.library(), query.days)
    return web.Response(body=exposition(metrics).encode(), headers=DATA | {"Content-Type": CONTENT_TYPE})
