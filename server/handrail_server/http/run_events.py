"""A run's events as a stream. It is read from the log a little at a time, so nothing piles up for a slow reader."""

import asyncio
import re
from math import inf

from aiohttp import web

from handrail.base.errors import HandrailError, TooManyError, UsageError
from handrail.runtime.projection import project
from handrail_server.http.responses import DATA
from handrail_server.http.routing import Call, Routes
from handrail_server.serving.view import View

MAX_STREAMS = 32
KEEP_ALIVE_SECONDS = 15.0
STALL_SECONDS = 60.0
_EVENTS_AT_ONCE = 32
_HEADERS = DATA | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}

routes = Routes()


@routes("GET", "/api/runs/{run_id}/events", returns="text/event-stream")
async def stream_run(call: Call, run_id: str) -> web.StreamResponse:
    """The conversation's events from the run's start to its end, as server-sent events whose `id` is their `seq`.

    It goes on after `Last-Event-ID`. 204 if the run has ended and nothing is left.
    """
    (view, run), streams = await call.run(run_id), call.server.streams
    after = max(await _last_seen(call.request, view), run.start_seq - 1)
    if after >= view.run_ends.get(run_id, inf):
        return web.Response(status=204, headers=DATA)
    if streams[call.user.name] >= MAX_STREAMS:
        raise TooManyError(f"You have {MAX_STREAMS} streams open, which is the limit. Close one, or poll.")
    streams[call.user.name] += 1
    response = web.StreamResponse(headers=_HEADERS)
    try:
        await response.prepare(call.request)
        await _stream(call, response, view.id, run_id, after)
    except (HandrailError, ConnectionError, TimeoutError):
        # It is too late for a status. A reader that comes back is told what is wrong.
        if transport := call.request.transport:
            transport.abort()
    finally:
        streams[call.user.name] -= 1
    return response


async def _stream(call: Call, response: web.StreamResponse, conversation_id: str, run_id: str, after: int) -> None:
    text = ": open\n\n"
    while not call.service.closing:
        async with asyncio.timeout(STALL_SECONDS):
            await response.write(text.encode())
        # Both are asked for anew: a user may be removed, and a view is let go while nobody waits on it.
        await call.server.identity.of_request(call.request)
        view = await call.view(conversation_id)
        if after >= view.run_ends.get(run_id, inf):
            return
        await view.until_after(after, KEEP_ALIVE_SECONDS, lambda: call.service.closing)
        last = min(view.run_ends.get(run_id, view.summary.seq), after + _EVENTS_AT_ONCE)
        events = [project(view.id, event) for event in await view.events(after, last)]
        text = "".join(f"id: {it.seq}\ndata: {it.model_dump_json()}\n\n" for it in events) or ": alive\n\n"
        after += len(events)


async def _last_seen(request: web.Request, view: View) -> int:
    given = request.headers.get("Last-Event-ID", "").strip() or "0"
    if re.fullmatch(r"[0-9]{1,18}", given):
        if int(given) > view.summary.seq:
            await view.catch_up()
        if int(given) <= view.summary.seq:
            return int(given)
    raise UsageError("Last-Event-ID must be the id of an event from this stream.")
