"""The page behind an approval link. It is plain HTML with no script, and whatever it shows is text."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import jinja2
from aiohttp import web

from handrail.base.errors import UsageError
from handrail.base.requests import Request
from handrail.workflow.fields import FieldError, FieldSpec
from handrail_server.http.responses import DATA, message_of, status_of
from handrail_server.serving.links import Opened

_HERE = Path(__file__).parent
_PREFIX = "field."
_UNSEEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
"""Characters that hide, or that reorder the text around them."""


@dataclass(frozen=True)
class _Control:
    name: str
    key: str
    spec: FieldSpec
    choices: list[str]
    text: str
    problem: str | None

    @property
    def hint(self) -> str:
        """What a value must be like."""
        spec = self.spec
        items = " items" if spec.type == "list" else ""
        limits = (
            ("at least", spec.min, items),
            ("at most", spec.max, items),
            ("at most", spec.max_length, items or " characters"),
        )
        bounds = [f"{words} {limit}{unit}" for words, limit, unit in limits if limit is not None]
        return ", ".join([spec.type, *bounds, *([] if spec.required else ["optional"])])


def request_page(
    opened: Opened, form: Mapping[str, str] | None = None, error: UsageError | None = None
) -> web.Response:
    """The page that asks for an answer. After an `error`, it keeps what was typed in the `form`."""
    request, summary, form = opened.request, opened.view.summary, form or {}
    problems = error.problems if isinstance(error, FieldError) else {}
    controls = []
    for name, written in request.fields.items():
        spec, key = FieldSpec.model_validate(written), _PREFIX + name
        choices = ["true", "false"] if spec.type == "boolean" else list(map(_as_text, spec.enum or ()))
        text = "" if spec.secret else form.get(key, _at_first(request, name))
        controls.append(_Control(name, key, spec, choices, text, problems.get(name)))
    return _page(
        status_of(error) if error else 200,
        title="Your answer is needed",
        request=request,
        workflow=run.workflow.name if (run := summary.runs.live) else None,
        owner=summary.owner,
        user=opened.link.user,
        until=datetime.fromtimestamp(opened.link.expires_at, UTC).strftime("%Y-%m-%d %H:%M UTC"),
        controls=controls,
        note=form.get("text", ""),
        error=message_of(error) if error else None,
    )


def notice_page(title: str, text: str, status: int, form: Mapping[str, str] | None = None) -> web.Response:
    """It gives back what was typed in the `form`, which is all that it shows of the request."""
    typed = _fields_in(form or {}) | {"Your note": (form or {}).get("text", "")}
    values = _not_blank(typed)
    return _page(status, title=title, request=None, text=text, prompt="What you sent:" if values else "", values=values)


def answered_page(
    request: Request, fields: Mapping[str, str], note: str, title: str, text: str, status: int = 200
) -> web.Response:
    """It names what was answered, with the values that the answer leaves."""
    values = request.values | dict(fields) | _not_blank({"Your note": note})
    return _page(status, title=title, request=None, text=text, prompt=request.prompt, values=values)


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


def _page(status: int, **values: object) -> web.Response:
    template, headers = _parts()
    html = template.render(values).encode(errors="replace")
    return web.Response(body=html, status=status, content_type="text/html", charset="utf-8", headers=headers)


@cache
def _parts() -> tuple[jinja2.Template, dict[str, str]]:
    style = (_HERE / "link_page.css").read_text("utf-8")
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters["shown"] = _shown
    template = templates.from_string((_HERE / "link_page.html").read_text("utf-8"), {"style": style})
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'self'"
    return template, DATA | {
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        # Under `no-referrer` a browser posts the form with `Origin: null`, which the guards refuse.
        "Referrer-Policy": "same-origin",
        "X-Robots-Tag": "noindex",
    }
