"""JSON answers, and errors as `{"error": {"code", "message"}}` with a fitting status."""

import logging
import time
import zlib

from aiohttp import web
from pydantic import BaseModel

from handrail.base import errors
from handrail.base.text import encodable
from handrail.base.values import Value
from handrail_server.serving.links import DeadLinkError

GUARDED = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}
DATA = GUARDED | {"Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'", "Cache-Control": "no-store"}
_JSON = DATA | {"Content-Type": "application/json; charset=utf-8"}

_log = logging.getLogger(__name__)


class UnauthorizedError(errors.UsageError):
    code = "unauthorized"


_STATUSES: dict[type, int] = {
    errors.UsageError: 400,
    UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    DeadLinkError: 410,
    errors.TooLargeError: 413,
    errors.DamagedLogError: 422,
    errors.TooManyError: 429,
    errors.HandrailError: 503,
}
_DAY = 86_400


class ErrorDetail(Value):
    code: str
    message: str
    fields: dict[str, str] | None = None
    """What is wrong with each of a workflow's inputs, or of a form's fields."""


class Failure(Value):
    error: ErrorDetail


def as_json(value: BaseModel | bytes, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = value if isinstance(value, bytes) else value.model_dump_json(by_alias=True).encode()
    return web.Response(body=body, status=status, headers=_JSON | headers if headers else _JSON)


def tag_of(body: bytes) -> str:
    return f'"{len(body):x}-{zlib.crc32(body):x}"'


def has_tag(request: web.Request, tag: str) -> bool:
    return tag in request.headers.get("If-None-Match", "")


def unchanged(tag: str) -> web.Response:
    return web.Response(status=304, headers={"ETag": tag})


def tagged(request: web.Request, value: BaseModel) -> web.Response:
    tag = tag_of(body := value.model_dump_json(by_alias=True).encode())
    return unchanged(tag) if has_tag(request, tag) else as_json(body, headers={"ETag": tag})


def markdown_file(text: str, name: str) -> web.Response:
    headers = DATA | {"Content-Disposition": f'attachment; filename="{name}.md"'}
    return web.Response(text=text, content_type="text/markdown", headers=headers)


def refusal(status: int, code: str, message: str, fields: dict[str, str] | None = None) -> web.Response:
    detail = ErrorDetail(code=code, message=encodable(message), fields=fields)
    return as_json(Failure(error=detail), status, _advice(status, code))


def _advice(status: int, code: str) -> dict[str, str] | None:
    if status == 429:
        # A daily cost starts anew at 00:00 UTC.
        return {"Retry-After": str(_DAY - int(time.time()) % _DAY if code == errors.QuotaError.code else 1)}
    return {"WWW-Authenticate": "Bearer"} if status == 401 else None


def status_of(error: errors.HandrailError) -> int:
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)


def message_of(error: errors.HandrailError) -> str:
    """In an outage no token can be checked, so anybody may be reading."""
    if isinstance(error, errors.UnreachableError):
        return "The server can't reach its database. Try again shortly. Its operator can run `handrail doctor`."
    return str(error)


def failure(error: Exception) -> web.Response:
    error = errors.no_room(error) or error
    if isinstance(error, errors.HandrailError):
        return refusal(status_of(error), error.code, message_of(error), error.fields)
    _log.error("A request failed", exc_info=error)
    return refusal(500, "fault", errors.own_fault())
