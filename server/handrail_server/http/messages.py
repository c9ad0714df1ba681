"""Speaking to a conversation: messages, slash commands and the stop button."""

import asyncio
import base64
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from pydantic import Field

from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail.chat.events import Attachment
from handrail.run.snapshot import Snapshot
from handrail.runtime import attachments
from handrail.runtime.activation import already_running
from handrail.runtime.attachments import MAX_ATTACHMENTS
from handrail.runtime.commands import (
    Activate,
    Command,
    Control,
    Interrupt,
    Plan,
    Replan,
    Retry,
    Say,
    Tell,
    Typed,
    parse,
)
from handrail.runtime.preconditions import address, check_message, check_plannable, check_speakable, check_unmoved
from handrail_server.http.artifacts import EarlierArtifact, earlier_files
from handrail_server.http.routing import Body, Call, Routes
from handrail_server.serving.view import View

PATIENCE = 10
"""Seconds that a request waits for a command that cuts into a turn."""
MAX_BODY = 15_000_000
"""Room for the attachments, in Base64."""

routes = Routes()


class Upload(Body):
    name: str
    data: str = Field(description="The file's bytes, in Base64")


class NewMessage(Body):
    text: str
    attachments: list[Upload] = Field([], max_length=MAX_ATTACHMENTS)
    artifacts: list[EarlierArtifact] = Field([], max_length=MAX_ATTACHMENTS, description="Attached too")
    to: str | None = Field(None, description="The visit or stage of the one working agent that it is for")
    run_id: str | None = Field(None, description="With a steering command: 409 if this is no longer the run")
    visit: str | None = Field(None, description="With a steering command: 409 if the run is no longer at this visit")


class Again(Body):
    seq: int = Field(description="From the poll's `unanswered`")


class Accepted(Value):
    conversation_id: str
    queued: bool = Field(description="The agent is working, and will read it in its next round")


@routes("POST", "/api/conversations/{conversation_id}/messages", status=202, max_body=MAX_BODY)
async def send_message(call: Call, body: NewMessage) -> Accepted:
    """Send a message or a slash command. It is on disk when this answers; the work goes on by itself."""
    view, user = await call.view(), call.user.name
    command = parse(body.text, user) if body.to is None else Tell(to=body.to, text=body.text, user=user)
    if isinstance(command, Typed | Tell):
        command = command.model_copy(update={"key": call.request.headers.get("Idempotency-Key")})
    if isinstance(command, Control):
        command = command.model_copy(update={"run_id": body.run_id, "visit": body.visit})
    if isinstance(command, Say | Activate | Plan | Replan):
        done = await _submit_with_files(call, view, command, body)
    else:
        done = await _submit_bare(call, view, command, body)
    return Accepted(conversation_id=view.id, queued=not done)


async def _submit_with_files(call: Call, view: View, command: Say | Activate | Plan | Replan, body: NewMessage) -> bool:
    """What can be refused is refused here, since a queued command's sender would not hear of it."""
    if isinstance(command, Activate) and not already_running(view.summary.runs, command.name):
        await asyncio.to_thread(call.library(view).get, command.name)
    if isinstance(command, Say):
        check_speakable(view.summary)
    async with attaching(view, body.attachments, await earlier_files(call, body.artifacts)) as kept:
        command = command.model_copy(update={"attachments": kept})
        if isinstance(command, Say | Activate):
            check_message(command, call.service.handrail.models.get())
        else:
            check_plannable(view.summary, command, call.service.handrail.models.get())
        return await call.service.submit(view, command, wait=PATIENCE * command.interrupts)


@asynccontextmanager
async def attaching(
    view: View, uploads: list[Upload], more: Sequence[tuple[str, bytes]] = ()
) -> AsyncIterator[tuple[Attachment, ...]]:
    """Stores the files, and removes them again if the command that they come with is refused."""
    files, workspace = [*_decode(uploads), *more], view.summary.workspace
    attachments.check_size(files)
    kept = await asyncio.to_thread(attachments.keep, workspace, view.id, files) if files else ()
    try:
        yield kept
    except UsageError:
        attachments.discard(workspace, kept)
        raise


async def _submit_bare(call: Call, view: View, command: Command, body: NewMessage) -> bool:
    if isinstance(command, Retry):
        # Queued, it would be about whichever turn ends next.
        command = command.model_copy(update={"seq": view.summary.exchange.to_retry(None).seq})
    if isinstance(command, Tell):
        await view.catch_up()
        if not view.mail:
            # Refused from the inbox, it would also leave a notice in the conversation.
            address(view.summary, command)
    if isinstance(command, Control):
        await refuse_if_moved(view, command)
    if body.attachments or body.artifacts:
        raise UsageError("Files can come only with a message, /workflow NAME, /plan or /replan.")
    return await call.service.submit(view, command, wait=PATIENCE * (command.interrupts or isinstance(command, Tell)))


async def refuse_if_moved(view: View, control: Control) -> None:
    """From the inbox, a stale control would cut the turn short before it was refused."""
    if control.run_id or control.visit:
        await view.catch_up()
        check_unmoved(view.summary, control)


@routes("POST", "/api/conversations/{conversation_id}/retry", status=202)
async def retry_turn(call: Call, body: Again) -> Accepted:
    """Ask again after a reply that failed, was empty or was cut off. 409 if the conversation has gone on since."""
    view = await call.view()
    view.summary.exchange.to_retry(body.seq)
    done = await call.service.submit(view, Retry(seq=body.seq, user=call.user.name), wait=PATIENCE)
    return Accepted(conversation_id=view.id, queued=not done)


@routes("POST", "/api/conversations/{conversation_id}/stop")
async def stop_turn(call: Call) -> Snapshot:
    """Stop the turn, keeping what was said so far. A live run is paused, with all its branches and commands."""
    view = await call.view()
    if view.busy or view.summary.in_turn or view.summary.has_work or view.summary.runs.live:
        await call.service.submit(view, Interrupt(user=call.user.name), wait=PATIENCE)
    return view.snapshot()


def _decode(uploads: list[Upload]) -> list[tuple[str, bytes]]:
    files = []
    for upload in uploads:
        try:
            files.append((upload.name, base64.b64decode("".join(upload.data.split()), validate=True)))
        except ValueError as error:
            raise UsageError(f"The `data` of the attachment {upload.name[:80]!r} is not Base64.") from error
    return files
