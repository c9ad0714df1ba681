"""Telling a browser who it is signed in as, and anyone whether the server is up."""

from handrail.base.text import encodable
from handrail.base.values import Value
from handrail.runtime.attachments import MAX_ATTACHED_BYTES, MAX_ATTACHMENTS
from handrail.runtime.commands import SLASH_COMMANDS
from handrail_server.http.routing import Call, Route


class Session(Value):
    user: str
    multi_user: bool
    workspace: str
    commands: dict[str, str]
    max_attachments: int
    max_attached_bytes: int


@Route("GET", "/healthz", public=True, cost=0)
async def health(call: Call) -> None:
    """The server is up."""


@Route("GET", "/api/session", client_only=True)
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
