"""What a run did, for a chart and for the record."""

import asyncio

from aiohttp import web

from handrail.base.events import Event
from handrail.insight.receipt import receipt_of
from handrail.insight.receipt_text import receipt_as_markdown
from handrail.tracing.spans import Timeline
from handrail.tracing.timeline import timelines
from handrail_server.http.responses import DATA, as_json, has_tag, unchanged
from handrail_server.http.routing import Call, Routes
from handrail_server.serving.runs import view_of_run

routes = Routes()


@routes("GET", "/api/runs/{run_id}/trace", returns=Timeline)
async def get_trace(call: Call) -> web.Response:
    """Its visits, calls, checks, reviews and waits. Times are Unix seconds. With its ETag, no change is a 304."""
    name = call.request.match_info["run_id"]
    view = await view_of_run(call.service, name, call.user.owner)
    if has_tag(call.request, tag := f'"{name}-{view.summary.seq}"'):
        return unchanged(tag)
    found = await asyncio.to_thread(timelines, view.id, await _log(call, view.id))
    return as_json(found[name], headers={"ETag": tag})


@routes("GET", "/api/runs/{run_id}/receipt", returns="text/markdown")
async def get_receipt(call: Call) -> web.Response:
    """What `handrail log --audit` prints, as a Markdown file."""
    name = call.request.match_info["run_id"]
    view = await view_of_run(call.service, name, call.user.owner)
    events = await _log(call, view.id)
    text = await asyncio.to_thread(lambda: receipt_as_markdown(receipt_of(view.id, events, name)))
    headers = DATA | {"Content-Disposition": f'attachment; filename="receipt-{name}.md"'}
    return web.Response(text=text, content_type="text/markdown", headers=headers)


async def _log(call: Call, conversation_id: str) -> list[Event]:
    return await call.service.handrail.store.events(conversation_id)
