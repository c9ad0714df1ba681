"""Approval links: fetching your own, and the page that one opens. It has no script, and all that it shows is text."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from urllib.parse import parse_qsl

import jinja2
from aiohttp import web

from handrail.base.errors import HandrailError, NotFoundError, UsageError
from handrail.base.requests import Request
from handrail.runtime.change_text import asked_lines
from handrail.runtime.preconditions import asked_again
from handrail.workflow.fields import FieldError, FieldSpec
from handrail_server.http.routing import DATA, Call, Route, status_of
from handrail_server.serving.answering import PATH, ApprovalLink, DeadLinkError, Opened, state_of, view_of_request

_HERE = Path(__file__).parent
_PREFIX = "field."
_UNSEEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
"""Characters that hide, or that reorder the text around them."""


# Not a POST, whose answer an idempotency key would store, token and all.
@Route("PUT", "/api/requests/{request_id}/link")
async def make_link(call: Call, request_id: str) -> ApprovalLink:
    """A link that answers an approval or a form once, as you. It replaces the one that you last fetched for it."""
    request = call.request
    view = await view_of_request(call.service, request_id, call.user.owner)
    base = call.handrail.settings.public_url or request.headers.get("Origin") or f"http://{request.host}"
    return await call.server.links.fetch(view, request_id, call.user.name, base)


@Route("GET", PATH + "{link}", returns="text/html", public=True)
async def show_link(call: Call, link: str) -> web.Response:
    """The request that an approval link is for. This never answers it, since mail scanners fetch links."""
    try:
        return await request_page(call, await call.server.links.open(link), {})
    except HandrailError as error:
        return _refused(error, {})


@Route("POST", PATH + "{link}", returns="text/html", public=True)
async def answer_link(call: Call, link: str) -> web.Response:
    """Takes that form, URL-encoded: `answer` (`approve` or `reject`), `text`, and `field.NAME` for each field.

    If the request was asked again, `request` must be its new id, which the page holds.
    """
    try:
        return await _answer(call, link)
    except HandrailError as error:
        with suppress(UsageError):
            return _refused(error, _parse(call.data))
        return _refused(error, {})


async def _answer(call: Call, link: str) -> web.Response:
    opened = await call.server.links.open(link)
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
        return await request_page(call, await call.server.links.open(link), form, error)
    values = opened.request.values | fields | _not_blank({"Your note": form.get("text", "")})
    page = partial(_page, request=None, prompt=opened.request.prompt, values=values)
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


def _refused(error: HandrailError, form: Mapping[str, str]) -> web.Response:
    """It gives back what was typed in the `form`, which is all that it shows of the request."""
    values = _not_blank(_fields_in(form) | {"Your note": form.get("text", "")})
    prompt = "What you sent:" if values else ""
    page = partial(_page, request=None, status=status_of(error), prompt=prompt, values=values)
    if isinstance(error, UsageError):
        return page("This link can't be used", str(error))
    return page("Handrail is in trouble", "Try again later, or tell the server's operator.")


def _control(request: Request, name: str, form: Mapping[str, str], problem: str | None) -> dict[str, object]:
    spec, key = FieldSpec.model_validate(request.fields[name]), _PREFIX + name
    choices = ["true", "false"] if spec.type == "boolean" else list(map(_as_text, spec.enum or ()))
    text = "" if spec.secret else form.get(key, _at_first(request, name))
    return {"name": name, "key": key, "spec": spec, "choices": choices, "text": text, "problem": problem}


def _hint(spec: FieldSpec) -> str:
    """What a value must be like."""
    items = " items" if spec.type == "list" else ""
    limits = (
        ("at least", spec.min, items),
        ("at most", spec.max, items),
        ("at most", spec.max_length, items or " characters"),
    )
    bounds = [f"{words} {limit}{unit}" for words, limit, unit in limits if limit is not None]
    return ", ".join([spec.type, *bounds, *([] if spec.required else ["optional"])])


async def request_page(
    call: Call, opened: Opened, form: Mapping[str, str], error: UsageError | None = None
) -> web.Response:
    """The page that asks for an answer. After an `error`, it keeps what was typed in the `form`."""
    request, summary = opened.request, opened.view.summary
    problems = error.problems if isinstance(error, FieldError) else {}
    return _page(
        "Your answer is needed",
        status=status_of(error) if error else 200,
        request=request,
        changes=await asked_lines(summary, request),
        workflow=run.workflow.name if (run := summary.runs.live) else None,
        owner=summary.owner,
        user=opened.link.user,
        until=datetime.fromtimestamp(opened.link.expires_at, UTC).strftime("%Y-%m-%d %H:%M UTC"),
        controls=[_control(request, name, form, problems.get(name)) for name in request.fields],
        note=form.get("text", ""),
        error=str(error) if error else None,
    )


def filled_in(request: Request, form: Mapping[str, str]) -> dict[str, str]:
    """What was left as it stood is not sent back, so an argument keeps its exact value and type."""
    # An earlier answer is the exception: it counts only if it is sent again.
    return {
        name: text
        for name, text in _fields_in(form).items()
        if (text != "" if name in request.prefill else text != _at_first(request, name))
    }


def _fields_in(form: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(_PREFIX): text for key, text in form.items() if key.startswith(_PREFIX)}


def _not_blank(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in texts.items() if text.strip()}


def _at_first(request: Request, name: str) -> str:
    value = request.start_value(name)
    return "" if value is None else re.sub("\r\n?", "\n", _as_text(value)).replace("\0", "\ufffd")


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _shown(value: object) -> str:
    return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", _as_text(value).replace("\r\n", "\n"))


def _page(title: str, text: str = "", status: int = 200, **values: object) -> web.Response:
    template, headers = _parts()
    html = template.render(values, title=title, text=text).encode(errors="replace")
    return web.Response(body=html, status=status, content_type="text/html", charset="utf-8", headers=headers)


@cache
def _parts() -> tuple[jinja2.Template, dict[str, str]]:
    style = (_HERE / "link_page.css").read_text("utf-8")
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters |= {"shown": _shown, "hint": _hint}
    template = templates.from_string((_HERE / "link_page.html").read_text("utf-8"), {"style": style})
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'self'"
    return template, DATA | {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        # Under `no-referrer` a browser posts the form with `Origin: null`, which the guards refuse.
        "Referrer-Policy": "same-origin",
        "X-Robots-Tag": "noindex",
    }
