"""How runs have gone: a user's own as JSON, and everyone's for Prometheus."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from handrail.base.values import Value
from handrail.insight.metrics import Metrics
from handrail.insight.prometheus import CONTENT_TYPE, exposition
from handrail.store.run_index import EVERYONE
from handrail.tracing.tally import StageName
from handrail_server.http.routing import DATA, Call, Route

Days = Annotated[float, Field(gt=0, le=366, description="Count the runs that started within this many days")]
RunIds = Annotated[str, Field(pattern="^[A-Za-z0-9_,]+$", max_length=2000, description="With commas between them")]


class RunFigures(Value):
    """Of one revision, with nothing of the earlier ones."""

    stage: StageName | None = Field(description="The one that it is at, unless it is done")
    tokens: int
    retries: int


class ListFigures(Value):
    runs: dict[str, RunFigures]


@Route("GET", "/api/metrics/runs", cost=2, client_only=True)
async def get_figures(call: Call, ids: RunIds) -> ListFigures:
    """The figures for a page of your runs. Unlike the list, it may have to read their logs."""
    found = await call.server.meter.of_runs(call.user.owner, ids.split(","))
    return ListFigures(runs={it.run_id: RunFigures(stage=it.at, tokens=it.tokens, retries=it.retries) for it in found})


@Route("GET", "/api/metrics", cost=10)
async def get_metrics(call: Call, days: Days = 7, workflow: str | None = None) -> Metrics:
    """How your runs have gone, by workflow, version and stage."""
    return await call.server.meter.measure(call.user.owner, call.library(), days, workflow)


@Route("GET", "/metrics", returns="text/plain", for_operator=True, cost=10)
async def scrape_metrics(call: Call, days: Days = 1) -> web.Response:
    """Everyone's runs, for Prometheus. It takes the `metrics_token`, or a single-user server's own."""
    metrics = await call.server.meter.measure(EVERYONE, call.library(), days)
    return web.Response(body=exposition(metrics).encode(), headers=DATA | {"Content-Type": CONTENT_TYPE})
