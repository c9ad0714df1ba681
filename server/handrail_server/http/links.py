"""Approval links: fetching your own, and the page that one opens."""

from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl

from aiohttp import web

from handrail.base.errors import HandrailError, NotFoundError, UsageError
from handrail.runtime.preconditions import asked_again
from handrail_server.http.link_page import answered_page, filled_in, notice_page, request_page
from handrail_server.http.responses import status_of
from handrail_server.http.routing import Call, Routes
from handrail_server.serving.answering import state_of, view_of_request
from handrail_server.serving.links import PATH, ApprovalLink, DeadLinkError, Opened

routes = Routes()


# Not a POST, whose answer an idempotency key would store, token and all.
@routes("PUT", "/api/requests/{request_id}/link")
async def make_link(call: Call, request_id: str) -> ApprovalLink:
    """A link that answers an approval or a form once, as you. It replaces the one that you last fetched for it."""
    request = call.request
    view = await view_of_request(call.service, request_id, call.user.owner)
    base = call.handrail.settings.public_url or request.headers.get("Origin") or f"http://{request.host}"
    return await call.server.links.fetch(view, request_id, call.user.name, base)


@routes("GET", PATH + "{link}", returns="text/html", public=True)
async def show_link(call: Call) -> web.Response:
    """The request that an approval link is for. This never answers it, since mail scanners fetch links."""
    try:
        return request_page(await call.server.links.open(call.request.match_info["link"]))
    except HandrailError as error:
        return _refused(error)


@routes("POST", PATH + "{link}", returns="text/html", public=True)
async def answer_link(call: Call) -> web.Response:
    """Takes that form, URL-encoded: `answer` (`approve` or `reject`), `text`, and `field.NAME` for each field.

    If the request was asked again, `request` must be its new id, which the page holds.
    """
    try:
        return await _answer(call, await call.server.links.open(call.request.match_info["link"]))
    except HandrailError as error:
        return _refused(error, _typed(call.data))


async def _answer(call: Call, opened: Opened) -> web.Response:
    form: dict[str, str] = {}
    try:
        form = _parse(call.data)
        if form.get("answer") not in ("approve", "reject"):
            raise UsageError("Choose one of the buttons, to approve or to reject.")
        if opened.request.replaces and form.get("request") != opened.request.id:
            raise asked_again(opened.request)
        approve = form["answer"] == "approve"
        fields = filled_in(opened.request, form) if approve else {}
        taken = await call.server.links.answer(opened, approve, form.get("text", "").strip() or None, fields)
    except (DeadLinkError, NotFoundError):
        raise
    except UsageError as error:
        return request_page(await call.server.links.open(call.request.match_info["link"]), form, error)
    page = partial(answered_page, opened.request, fields, form.get("text", ""))
    if not taken:
        return page("Your answer is stored", "The run will take it up as soon as it can.", 202)
    state = state_of(opened.view, opened.request.id)
    if state.state == "open":
        so_far = f"It has {len(state.approved_by)} of the {state.quorum} approvals that it needs."
        return page("Your approval is recorded", so_far)
    return page(state.state.capitalize(), "Your answer is recorded. You can close this page.")


def _parse(data: bytes) -> dict[str, str]:
    """A browser sends every line break as CRLF."""
    try:
        pairs = parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=2000)
    except ValueError:
        raise UsageError("The form did not arrive as URL-encoded UTF-8.") from None
    if len(dict(pairs)) < len(pairs):
        raise UsageError("The form has two values under one name.")
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


def _typed(data: bytes) -> dict[str, str]:
    with suppress(UsageError):
        return _parse(data)
    return {}


def _refused(error: HandrailError, form: dict[str, str] | None = None) -> web.Response:
    if isinstance(error, UsageError):
        return notice_page("This link can't be used", str(error), status_of(error), form)
    return notice_page(
        "Handrail is in trouble", "Try again later, or tell the server's operator.", status_of(error), form
    )
