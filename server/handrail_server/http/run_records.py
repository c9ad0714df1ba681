"""What a run did: its trace, its receipt and the reports that it wrote."""

import asyncio

from aiohttp import web

from handrail.base.values import Value
from handrail.insight.receipt import receipt_of
from handrail.insight.receipt_text import receipt_as_markdown
from handrail.reports.run_reports import RunReport, reports_of
from handrail.tracing.spans import Timeline
from handrail.tracing.timeline import timelines
from handrail_server.http.responses import as_json, has_tag, markdown_file, unchanged
from handrail_server.http.routing import Call, Routes

routes = Routes()


class RunReports(Value):
    reports: list[RunReport]


@routes("GET", "/api/runs/{run_id}/trace", returns=Timeline)
async def get_trace(call: Call, run_id: str) -> web.Response:
    """Its visits, calls, checks, reviews and waits. Times are Unix seconds. With its ETag, no change is a 304."""
    view, _ = await call.run(run_id)
    if has_tag(call.request, tag := f'"{run_id}-{view.summary.seq}"'):
        return unchanged(tag)
    found = await asyncio.to_thread(timelines, view.id, await call.handrail.store.events(view.id))
    return as_json(found[run_id], headers={"ETag": tag})


@routes("GET", "/api/runs/{run_id}/receipt", returns="text/markdown")
async def get_receipt(call: Call, run_id: str) -> web.Response:
    """What `handrail log --audit` prints, as a Markdown file."""
    view, _ = await call.run(run_id)
    events = await call.handrail.store.events(view.id)
    text = await asyncio.to_thread(lambda: receipt_as_markdown(receipt_of(view.id, events, run_id)))
    return markdown_file(text, f"receipt-{run_id}")


@routes("GET", "/api/runs/{run_id}/reports", cost=0.2)
async def get_reports(call: Call, run_id: str) -> RunReports:
    """The latest report of each `report` stage in this revision, with its evidence and what its check found."""
    _, run = await call.run(run_id)
    return RunReports(reports=await asyncio.to_thread(reports_of, run))
