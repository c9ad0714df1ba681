"""Speaking to a conversation: messages, slash commands and the stop button."""

import asyncio

from pydantic import Field

from handrail.base.values import Value
from handrail.run.conflicts import already_running
from handrail.run.snapshot import Snapshot
from handrail.runtime.attachments import MAX_ATTACHMENTS, Files
from handrail.runtime.commands import Activate, Command, Control, Interrupt, Retry, Tell, Typed, parse
from handrail_server.http.artifacts import EarlierArtifact, earlier_files
from handrail_server.http.routing import Body, Call, Route, from_base64
from handrail_server.serving.admission import changes_nothing, refuse_if_moved
from handrail_server.serving.views import View

PATIENCE = 10
"""Seconds that a request waits for a command that cuts into a turn."""
MAX_BODY = 15_000_000
"""Room for the attachments, in Base64."""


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


@Route("POST", "/api/conversations/{conversation_id}/messages", status=202, max_body=MAX_BODY)
async def send_message(call: Call, view: View, body: NewMessage) -> Accepted:
    """Send a message or a slash command. It is on disk when this answers; the work goes on by itself."""
    user = call.user.name
    command = parse(body.text, user) if body.to is None else Tell(to=body.to, text=body.text, user=user)
    if isinstance(command, Typed | Tell):
        command = command.model_copy(update={"key": call.key})
    if isinstance(command, Control):
        command = command.model_copy(update={"run_id": body.run_id, "visit": body.visit})
    if isinstance(command, Activate) and not already_running(view.summary.runs, command.name):
        await asyncio.to_thread(call.library(view).get, command.name)
    files = [*decoded(body.attachments), *await earlier_files(call, body.artifacts)]
    wait = PATIENCE * (command.interrupts or isinstance(command, Tell))
    done = await call.service.submit(view, command, wait=wait, files=files)
    return Accepted(conversation_id=view.id, queued=not done)


@Route("POST", "/api/conversations/{conversation_id}/retry", status=202)
async def retry_turn(call: Call, view: View, body: Again) -> Accepted:
    """Ask again after a reply that failed, was empty or was cut off. 409 if the conversation has gone on since."""
    done = await call.service.submit(view, Retry(seq=body.seq, user=call.user.name), wait=PATIENCE)
    return Accepted(conversation_id=view.id, queued=not done)


@Route("POST", "/api/conversations/{conversation_id}/stop")
async def stop_turn(call: Call, view: View) -> Snapshot:
    """Stop the turn, keeping what was said so far. A live run is paused, with all its branches and commands."""
    return await steer(call, view, Interrupt(user=call.user.name))


async def steer(call: Call, view: View, command: Command) -> Snapshot:
    if isinstance(command, Control):
        await refuse_if_moved(view, command)
    if not changes_nothing(view, command):
        await call.service.submit(view, command, wait=PATIENCE)
    return view.snapshot()


def decoded(uploads: list[Upload]) -> Files:
    refusal = "The `data` of the attachment {!r} is not Base64."
    return [(it.name, from_base64(it.data, refusal.format(it.name[:80]))) for it in uploads]
