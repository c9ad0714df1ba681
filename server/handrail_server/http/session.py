"""Signing a browser in and out, and telling whether the server is up."""

from aiohttp import web

from handrail.app.attachments import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from handrail.base.text import encodable
from handrail.base.values import Value
from handrail.plugin.commands import SLASH_COMMANDS
from handrail_server.http.identity import set_cookie
from handrail_server.http.responses import as_json
from handrail_server.http.routing import Body, Call, Done, Routes

routes = Routes()


class SignIn(Body):
    token: str


class Session(Value):
    user: str
    multi_user: bool
    workspace: str
    commands: dict[str, str]
    max_attachments: int
    max_attached_bytes: int


@routes("GET", "/healthz", public=True, cost=0)
async def health(call: Call) -> Done:
    """The server is up."""
    return Done()


@routes("GET", "/api/session")
async def get_session(call: Call) -> Session:
    """Who you are, and the server's limits."""
    return Session(
        user=call.user.name,
        multi_user=call.service.multi_user,
        workspace=encodable(str(call.workspace)),
        commands=SLASH_COMMANDS,
        max_attachments=MAX_ATTACHMENTS,
        max_attached_bytes=MAX_ATTACHED_BYTES,
    )


@routes("POST", "/api/session", returns=Session, public=True, max_body=10_000)
async def sign_in(call: Call, body: SignIn) -> web.Response:
    """Trade a token for a cookie."""
    token = body.token.strip()
    call.user = await call.server.identity.of_token(token)
    response = as_json(await get_session(call))
    set_cookie(call.request, response, token)
    return response


@routes("DELETE", "/api/session", returns=Done)
async def sign_out(call: Call) -> web.Response:
    """Drop the cookie."""
    response = as_json(Done())
    set_cookie(call.request, response, None)
    return response
