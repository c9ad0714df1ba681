"""Putting a request to the person at the host. No tool or argument answers one, so no model can.

Up to protocol 2025-11-25 the server sends the dialog in mid-call. From 2026-07-28 it ends the call with the dialog, and
the host repeats the call with the answer and a `Ticket`, which the SDK seals. Either way the request is in the log
first, so it can be answered elsewhere too, and the first answer counts.
"""

import asyncio
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from handrail.base.errors import ConflictError, UsageError
from handrail.base.requests import Request
from handrail.base.values import Value
from handrail.hosts.tools import NOT_RUN, ToolReply, not_run
from handrail.hosts.workflows import Workflows
from handrail.runtime.plugin import ReadWorkflow
from handrail.runtime.tasks import cancel
from handrail.workflow.fields import FieldSpec, values_schema
from handrail_server.mcp.conversations import Address, Progress

WAIT_SECONDS = 45.0
"""Under the minute after which the TypeScript SDK's hosts give up by default."""
_LOOK_SECONDS = 1.0
_KEY = "answer"
_MOST_TRIES = 3
"""At a dialog in one call. A host that answers by itself would give the same wrong value for ever."""
_FIELD = "field_"
"""Keeps a workflow's names apart from the dialog's own."""
_NESTED = {"list": 'As JSON, such as ["a", "b"].', "object": 'As JSON, such as {"key": "value"}.'}


class Ticket(Value):
    """Which request a dialog showed."""

    address: Address
    request_id: str
    skipped: bool = False
    """The call found the request open, and was not run."""
    tries: int = 0


@dataclass
class Asking:
    _context: ServerRequestContext[Any]
    _address: Address
    _workflows: Workflows
    _progress: Progress
    _tries: int = 0
    _problem: str | None = None
    """What was wrong with the last answer."""

    async def settle(self, reply: ToolReply, *, wait: bool) -> ToolReply | types.InputRequiredResult:
        """A reply that still waits says how to answer. `wait` is for a host that has no dialogs."""
        skipped = reply.text.startswith(NOT_RUN)
        while request := reply.waiting:
            command = f"handrail answer {self._address.conversation_id} --request {request.id}"
            self._progress.say(f"{request.prompt} You can answer in Handrail's web chat or with `{command}`.")
            if not self._has_dialogs():
                settled = await self._workflows.wait(WAIT_SECONDS) if wait else None
            elif self._context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
                settled = await self._take(request.id, await self._show(request))
            else:
                message = await self._message(request)
                form = types.ElicitRequestFormParams(message=message, requested_schema=schema_of(request))
                ticket = Ticket(address=self._address, request_id=request.id, skipped=skipped, tries=self._tries)
                return types.InputRequiredResult(
                    input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=ticket.model_dump_json()
                )
            if settled is None:
                break
            reply = settled if settled.text else await self._read_workflow()
        return self._with_problem(not_run(reply) if skipped else reply)

    async def resume(
        self, ticket: Ticket, responses: types.InputResponses | None
    ) -> ToolReply | types.InputRequiredResult:
        """The repeat of a call that ended with a dialog. The call itself is not run again."""
        self._tries = ticket.tries
        answered = await self._take(ticket.request_id, (responses or {}).get(_KEY))
        reply = answered or await self._read_workflow()
        reply = not_run(reply) if ticket.skipped else reply
        return await self.settle(reply, wait=False) if answered else self._with_problem(reply)

    async def _message(self, request: Request) -> str:
        return message_of(request, self._problem, await self._workflows.changes_for(request))

    def _with_problem(self, reply: ToolReply) -> ToolReply:
        if not (self._problem and reply.waiting):
            return reply
        return replace(reply, text=f"{reply.text}\n\nTheir answer in the dialog was not taken. {self._problem}")

    async def _read_workflow(self) -> ToolReply:
        return await self._workflows.call(ReadWorkflow.name, {})

    def _has_dialogs(self) -> bool:
        capabilities = self._context.session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        # Hosts from before there were modes name none, and mean forms.
        return modes is not None and (modes.form is not None or modes.url is None)

    async def _show(self, request: Request) -> types.ElicitResult | None:
        """The dialog is withdrawn if the request is answered elsewhere."""
        session = self._context.session
        message, schema = await self._message(request), schema_of(request)
        dialog = asyncio.create_task(session.elicit_form(message, schema, self._context.request_id))
        try:
            while await self._find(request.id):
                if (await asyncio.wait([dialog], timeout=_LOOK_SECONDS))[0]:
                    return dialog.result()
        except (MCPError, ValidationError) as error:
            logging.getLogger(__name__).warning("The host's dialog failed: %s", error)
        finally:
            await cancel(dialog)
        return None

    async def _take(self, request_id: str, result: object) -> ToolReply | None:
        """A dialog that was declined or closed decides nothing: some hosts do that with nobody there."""
        accepted = isinstance(result, types.ElicitResult) and result.action == "accept" and result.content
        request = await self._find(request_id)
        if request and (given := given_in(request, accepted or {})):
            try:
                reply = await self._workflows.answer(request_id, **given)
                self._tries, self._problem = 0, None
                return reply if reply.text else await self._read_workflow()
            except ConflictError:
                pass
            except UsageError as error:
                self._tries, self._problem = self._tries + 1, str(error)
                return await self._read_workflow() if self._tries < _MOST_TRIES else None
        if await self._find(request_id):
            return None
        self._problem = None
        news = await self._workflows.wait(_LOOK_SECONDS)
        return news if news and news.text else await self._read_workflow()

    async def _find(self, request_id: str) -> Request | None:
        """The request, if it is still open."""
        return next((it for it in (await self._workflows.snapshot()).requests if it.id == request_id), None)


def message_of(request: Request, problem: str | None = None, changes: str = "") -> str:
    values = json.dumps(request.values, indent=2, ensure_ascii=False) if request.values else None
    options = f"Options: {', '.join(request.options)}" if request.options and not request.strict else None
    done = (effect.words for effect in request.done_before)
    subject = [request.dependents, request.detail, values, changes]
    return "\n\n".join(filter(None, [problem, request.prompt, *done, *subject, request.advice, options]))


def schema_of(request: Request) -> dict[str, Any]:
    """A dialog has only flat, simple properties."""
    own: dict[str, Any]
    fields = {_FIELD + name: _property(request, name) for name in request.fields}
    if request.kind == "question":
        choices = {"enum": list(request.options)} if request.strict else {}
        own, required = {"answer": {"type": "string", "title": "Answer", **choices}}, ["answer"]
    elif request.kind == "form":
        own = {
            "refuse": {"type": "boolean", "title": "Refuse instead", "default": False},
            "feedback": {"type": "string", "title": "A note, or why you refuse"},
        }
        required = [_FIELD + name for name, field in request.fields.items() if field["required"]]
    else:
        own = {
            "approve": {"type": "boolean", "title": "Approve", "default": False},
            "feedback": {"type": "string", "title": "If not, what should change?"},
        }
        if coverage := request.coverage():
            title = f"For the rest of this conversation, allow {coverage}"
            own["remember"] = {"type": "boolean", "title": title, "default": False}
        required = ["approve"]
    return {"type": "object", "properties": fields | own, "required": required}


def given_in(request: Request, content: Mapping[str, object]) -> dict[str, Any] | None:
    """The arguments for `Workflows.answer`, or None if a dialog decides nothing. An unchanged argument is left out."""
    text = content.get("answer" if request.kind == "question" else "feedback")
    text = text if isinstance(text, str) and text.strip() else None
    if request.kind == "question":
        return {"text": text} if text else None
    box = content.get("refuse", False) if request.kind == "form" else content.get("approve")
    if not (content and isinstance(box, bool)):
        return None
    fields = {name: content[_FIELD + name] for name in request.fields if content.get(_FIELD + name) is not None}
    if request.kind == "form":
        return {"approve": not box, "text": text, "fields": {name: it for name, it in fields.items() if it != ""}}
    changed = {name: it for name, it in fields.items() if it != _start(request, name, "")}
    return {"approve": box, "text": text, "fields": changed, "remember": box and content.get("remember") is True}


def _property(request: Request, name: str) -> dict[str, Any]:
    spec = FieldSpec.model_validate(request.fields[name])
    schema: dict[str, Any] = values_schema({name: spec})["properties"][name]
    if spec.type in _NESTED:
        schema = {"type": "string", "description": " ".join(filter(None, [spec.description, _NESTED[spec.type]]))}
    elif spec.enum:
        schema = {"type": "string", "enum": list(map(str, spec.enum)), "description": spec.description}
    start = _start(request, name, None)
    schema |= {"title": name, "default": str(start) if spec.enum and start is not None else start}
    return {key: value for key, value in schema.items() if value is not None}


def _start(request: Request, name: str, otherwise: str | None) -> object:
    """What the dialog holds before it is touched."""
    value = request.start_value(name)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return otherwise if value is None else value
