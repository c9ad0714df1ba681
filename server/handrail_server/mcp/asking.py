"""Putting a sign-off or a permission to the person at the host. No tool or argument answers one, so no model can.

Up to protocol 2025-11-25 the server sends the dialog in mid-call. From 2026-07-28 it ends the call with the dialog, and
the host repeats the call with the answer and a `Ticket`, which the SDK seals. Either way the request is in the log
first, so it can be answered elsewhere too, and the first answer counts.
"""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from handrail.app.hosting.steps import NOT_RUN, ToolReply, not_run
from handrail.app.hosting.workflows import Workflows
from handrail.base.errors import ConflictError
from handrail.base.requests import Request
from handrail.base.values import Value
from handrail.plugin.tools import ReadWorkflow
from handrail_server.mcp.conversations import Address
from handrail_server.mcp.progress import Progress

WAIT_SECONDS = 45.0
"""Under the minute after which the TypeScript SDK's hosts give up by default."""
_LOOK_SECONDS = 1.0
_KEY = "answer"
_FORM: dict[str, Any] = {
    "type": "object",
    "properties": {
        "approve": {"type": "boolean", "title": "Approve", "default": False},
        "feedback": {"type": "string", "title": "If not, what should change?"},
    },
    "required": ["approve"],
}


class Ticket(Value):
    """Which request a dialog showed."""

    address: Address
    request_id: str
    skipped: bool = False
    """The call found the request open, and was not run."""


class Asking:
    def __init__(
        self, context: ServerRequestContext[Any], address: Address, workflows: Workflows, progress: Progress
    ) -> None:
        self._context = context
        self._address = address
        self._workflows = workflows
        self._progress = progress

    async def settle(self, reply: ToolReply, *, wait: bool) -> ToolReply | types.InputRequiredResult:
        """A reply that still waits says how to answer. `wait` is for a host that has no dialogs."""
        skipped = reply.text.startswith(NOT_RUN)
        while request := reply.waiting:
            command = f"handrail answer {self._address.conversation_id}"
            self._progress.say(f"{request.prompt} You can answer in Handrail's web chat or with `{command}`.")
            if not self._has_dialogs():
                settled = await self._workflows.wait(WAIT_SECONDS) if wait else None
            elif self._context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
                settled = await self._take(request.id, await self._show(request))
            else:
                form = types.ElicitRequestFormParams(message=_message(request), requested_schema=_FORM)
                ticket = Ticket(address=self._address, request_id=request.id, skipped=skipped)
                return types.InputRequiredResult(
                    input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=ticket.model_dump_json()
                )
            if settled is None:
                break
            reply = settled if settled.text else await self._standing()
        return not_run(reply) if skipped else reply

    async def resume(
        self, ticket: Ticket, responses: types.InputResponses | None
    ) -> ToolReply | types.InputRequiredResult:
        """The repeat of a call that ended with a dialog. The call itself is not run again."""
        answered = await self._take(ticket.request_id, (responses or {}).get(_KEY))
        reply = answered or await self._standing()
        reply = not_run(reply) if ticket.skipped else reply
        return await self.settle(reply, wait=False) if answered else reply

    async def _standing(self) -> ToolReply:
        return await self._workflows.call(ReadWorkflow.name, {})

    def _has_dialogs(self) -> bool:
        capabilities = self._context.session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        # Hosts from before there were modes name none, and mean forms.
        return modes is not None and (modes.form is not None or modes.url is None)

    async def _show(self, request: Request) -> types.ElicitResult | None:
        """The dialog is withdrawn if the request is answered elsewhere."""
        session = self._context.session
        dialog = asyncio.create_task(session.elicit_form(_message(request), _FORM, self._context.request_id))
        try:
            while await self._is_open(request.id):
                if (await asyncio.wait([dialog], timeout=_LOOK_SECONDS))[0]:
                    return dialog.result()
        except (MCPError, ValidationError) as error:
            logging.getLogger(__name__).warning("The host's dialog failed: %s", error)
        finally:
            dialog.cancel()
            await asyncio.gather(dialog, return_exceptions=True)
        return None

    async def _take(self, request_id: str, result: object) -> ToolReply | None:
        """A dialog that was declined or closed decides nothing: some hosts do that with nobody there."""
        accepted = isinstance(result, types.ElicitResult) and result.action == "accept" and result.content
        form = accepted or {}
        if isinstance(approve := form.get("approve"), bool):
            feedback = form.get("feedback")
            with suppress(ConflictError):
                text = feedback if isinstance(feedback, str) and feedback.strip() else None
                reply = await self._workflows.answer(request_id, approve, text)
                return reply if reply.text else await self._standing()
        if await self._is_open(request_id):
            return None
        news = await self._workflows.wait(_LOOK_SECONDS)
        return news if news and news.text else await self._standing()

    async def _is_open(self, request_id: str) -> bool:
        return any(request.id == request_id for request in (await self._workflows.snapshot()).requests)


def _message(request: Request) -> str:
    return "\n\n".join(filter(None, [request.prompt, request.detail]))
