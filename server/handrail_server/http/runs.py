"""Runs by their own ids: revising one, streaming its events, its records, and starting, listing and reading them."""

import asyncio
import re
from math import inf
from pathlib import Path
from typing import Any, Literal, get_args

from aiohttp import web
from pydantic import AwareDatetime, Field

from handrail.authoring.amending import MAX_EDITS, Edit
from handrail.authoring.library import Library
from handrail.base.errors import HandrailError, TooManyError, UsageError
from handrail.base.values import Value
from handrail.insight.receipt import receipt_of
from handrail.insight.receipt_text import receipt_as_markdown
from handrail.reports.run_reports import RunReport, reports_of
from handrail.run.events import Reason
from handrail.run.feedback import Rework
from handrail.run.snapshot import Snapshot
from handrail.run.state import Run, RunState
from handrail.runtime.activation import check_given
from handrail.runtime.attachments import MAX_ATTACHMENTS
from handrail.runtime.changes import UndoPreview, preview_feedback_files
from handrail.runtime.commands import Activate, Amend, GiveFeedback
from handrail.runtime.projection import project, timestamp
from handrail.runtime.revisions import preview_feedback, revision_for
from handrail.store.run_index import IndexedRun
from handrail.tracing.timeline import Timeline, timelines
from handrail.workflow.schema import Workflow
from handrail_server.http.artifacts import EarlierArtifact, earlier_files
from handrail_server.http.documents import MAX_EDIT_BYTES, shown_copy
from handrail_server.http.routing import DATA, Body, Call, Page, Route, as_json, attachment, markdown_file, unchanged
from handrail_server.http.workflows import TestCommand
from handrail_server.serving.model_setup import require_model
from handrail_server.serving.runs import list_runs as listed
from handrail_server.serving.runs import start_in, start_in_new
from handrail_server.serving.views import View

MAX_STREAMS = 32
KEEP_ALIVE_SECONDS = 15.0
STALL_SECONDS = 60.0
_EVENTS_AT_ONCE = 32
_STREAM_HEADERS = DATA | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
Status = Literal["running", "waiting", "done", "stopped", "failed"]


class Amendment(Body):
    conversation_id: str
    source: str | None = Field(None, description="The text of the edited WORKFLOW.md. The run's other files stay")
    edits: list[Edit] | None = Field(None, max_length=MAX_EDITS, description="In place of `source`")
    hash: str | None = Field(None, description="Of the definition that was edited. If the run has another, a 409")


class NewFeedback(Body):
    text: str
    stage: str | None = Field(None, description="Its latest visit is meant. With no stage or visit, the report")
    visit: str | None = None
    passage: str | None = Field(None, description="The words that the feedback is about")
    dry_run: bool = Field(False, description="Only tell what would be redone, or refuse as the feedback would be")
    repeat_effects: bool = Field(False, description="Confirms that stages which are not idempotent may run again")


class Revised(Rework):
    run_id: str | None = Field(description="The revision. Null in a dry run, and while it waits for stages at work")
    files: UndoPreview | None = Field(
        description="In a dry run, the files that go back. Its `conflicts` stay as they are"
    )


@Route("POST", "/api/workflow/amend", returns=Snapshot, max_body=MAX_EDIT_BYTES)
async def amend_workflow(call: Call, body: Amendment) -> web.Response:
    """Go on under an edited definition, as a revision. 202 while it waits for a stage; a refusal is then a notice."""
    view = await call.view(body.conversation_id)
    edits = tuple(edit.model_dump(mode="json") for edit in body.edits or ())
    command = Amend(source=body.source, edits=edits, hash=body.hash, user=call.user.name)
    done = await call.service.submit(view, command, wait=3)
    return as_json(view.snapshot(), 200 if done else 202)


@Route("POST", "/api/runs/{run_id}/feedback", returns=Revised)
async def give_feedback(call: Call, view: View, run_id: str, body: NewFeedback) -> web.Response:
    """Redo a stage and what follows from it, as a revision. The same feedback again gives the same revision.

    202 while it waits for stages at work; a refusal is then a notice. 409 if the conversation has a later run.
    """
    if body.stage and body.visit:
        raise UsageError("Give `stage` or `visit`, not both.")
    said = body.model_dump(include={"text", "passage", "repeat_effects"})
    command = GiveFeedback(on=run_id, stage=body.visit or body.stage, user=call.user.name, **said)
    rework, runs = preview_feedback(view.summary.runs, command), view.summary.runs
    files = None
    if body.dry_run:
        await call.handrail.check_feedback(view.id, command)
        files = await preview_feedback_files(view.summary, command)
    elif not revision_for(runs, command):
        rework.check_confirmed(body.repeat_effects)
        await call.service.submit(view, command, wait=3)
    made = None if body.dry_run else revision_for(runs, command)
    revised = Revised(**dict(rework), run_id=made.id if made else None, files=files)
    return as_json(revised, 200 if made or body.dry_run else 202)


@Route("GET", "/api/runs/{run_id}/events", returns="text/event-stream")
async def stream_run(call: Call, view: View, run: Run) -> web.StreamResponse:
    """The conversation's events from the run's start to its end, as server-sent events whose `id` is their `seq`.

    It goes on after `Last-Event-ID`. 204 if the run has ended and nothing is left.
    """
    streams = call.server.streams
    after = max(await _last_seen(call.request, view), run.start_seq - 1)
    if after >= view.run_ends.get(run.id, inf):
        return web.Response(status=204, headers=DATA)
    if streams[call.user.name] >= MAX_STREAMS:
        raise TooManyError(f"You have {MAX_STREAMS} streams open, which is the limit. Close one, or poll.")
    streams[call.user.name] += 1
    response = web.StreamResponse(headers=_STREAM_HEADERS)
    try:
        await response.prepare(call.request)
        await _stream(call, response, view.id, run.id, after)
    except (HandrailError, ConnectionError, TimeoutError):
        # It is too late for a status. A reader that comes back is told what is wrong.
        if transport := call.request.transport:
            transport.abort()
    finally:
        streams[call.user.name] -= 1
    return response


async def _stream(call: Call, response: web.StreamResponse, conversation_id: str, run_id: str, after: int) -> None:
    """The log is read a little at a time, so nothing piles up for a slow reader."""
    text = ": open\n\n"
    while not call.service.closing:
        async with asyncio.timeout(STALL_SECONDS):
            await response.write(text.encode())
        # Both are asked for anew: a user may be removed, and a view is let go while nobody waits on it.
        await call.server.identity.of_request(call.request)
        view = await call.view(conversation_id)
        if after >= view.run_ends.get(run_id, inf):
            return
        await view.until_after(after, KEEP_ALIVE_SECONDS, lambda: call.service.closing)
        last = min(view.run_ends.get(run_id, view.summary.seq), after + _EVENTS_AT_ONCE)
        events = [project(view.id, event) for event in await view.events(after, last)]
        text = "".join(f"id: {it.seq}\ndata: {it.model_dump_json()}\n\n" for it in events) or ": alive\n\n"
        after += len(events)


async def _last_seen(request: web.Request, view: View) -> int:
    given = request.headers.get("Last-Event-ID", "").strip() or "0"
    if re.fullmatch(r"[0-9]{1,18}", given):
        if int(given) > view.summary.seq:
            await view.catch_up()
        if int(given) <= view.summary.seq:
            return int(given)
    raise UsageError("Last-Event-ID must be the id of an event from this stream.")


class RunReports(Value):
    reports: list[RunReport]


@Route("GET", "/api/runs/{run_id}/trace", returns=Timeline)
async def get_trace(call: Call, view: View, run_id: str) -> web.Response:
    """Its visits, calls, checks, reviews and waits. Times are Unix seconds. With its ETag, no change is a 304."""
    if call.has_tag(tag := f'"{run_id}-{view.summary.seq}"'):
        return unchanged(tag)
    found = await asyncio.to_thread(timelines, view.id, await call.handrail.store.events(view.id))
    return as_json(found[run_id], headers={"ETag": tag})


@Route("GET", "/api/runs/{run_id}/receipt", returns="text/markdown")
async def get_receipt(call: Call, view: View, run_id: str) -> web.Response:
    """What `handrail log --audit` prints, as a Markdown file."""
    events = await call.handrail.store.events(view.id)
    text = await asyncio.to_thread(lambda: receipt_as_markdown(receipt_of(view.id, events, run_id)))
    return markdown_file(text, f"receipt-{run_id}")


@Route("GET", "/api/runs/{run_id}/receipt/signed", returns="application/json", cost=5)
async def get_signed_receipt(call: Call, view: View, run_id: str) -> web.Response:
    """What `handrail receipt --output` writes: an in-toto statement in a DSSE envelope, signed by the server."""
    from handrail.receipts.signing import sign

    events = await call.handrail.store.events(view.id)
    text = await asyncio.to_thread(lambda: sign(receipt_of(view.id, events, run_id), events, view.summary.checkpoints))
    return attachment(text, f"{run_id}.json", "application/json")


@Route("GET", "/api/key", returns="text/plain")
async def get_key(call: Call) -> web.Response:
    """What `handrail key` prints: the public key that verifies this server's receipts."""
    from handrail.receipts.keys import as_pem, own_key

    return attachment(as_pem((await asyncio.to_thread(own_key, call.home)).public_key()), "handrail.pem", "text/plain")


@Route("GET", "/api/runs/{run_id}/reports", cost=0.2)
def get_reports(call: Call, run: Run) -> RunReports:
    """The latest report of each `report` stage in this revision, with its evidence and what its check found."""
    return RunReports(reports=reports_of(run))


class NewRun(Body):
    workflow: str = Field(description="Its name, or `name@3`")
    draft: bool = Field(
        False, description="Try its draft, if it has one. 409 `no_model` if it needs a model and none is set"
    )
    hash: str | None = Field(None, description="With `draft`: the workflow's, as you saw it. 409 if it has changed")
    task: str | None = None
    inputs: dict[str, Any] | None = Field(None, description="Text is converted to each field's type")
    tests: TestCommand = None
    conversation_id: str | None = Field(None, description="Without it, the run gets a new conversation")
    worktree: bool = Field(False, description="Work on a new branch, in a git worktree. It needs a new conversation")
    artifacts: list[EarlierArtifact] = Field([], max_length=MAX_ATTACHMENTS, description="Attached to the task")


class RunFilter(Page):
    q: str = Field("", max_length=200, description="Words of its task, inputs, feedback, workflow's name or id")
    status: Status | None = None
    state: RunState | None = None
    workflow: str | None = None
    hash: str | None = Field(None, description="Of the definition, whole: only the runs of that version")
    since: AwareDatetime | None = Field(None, description="Started at this time or later, such as 2026-01-31T09:00Z")
    until: AwareDatetime | None = Field(None, description="Started before this time")
    conversation_id: str | None = None


class ListedRun(Value):
    run_id: str
    conversation_id: str
    workflow: str
    hash: str = Field(description="Of its definition")
    revision: int
    parent: str | None = Field(description="The run that this one is a revision of")
    task: str = Field(description="How it begins, on one line")
    inputs_summary: str = Field(description="Its inputs' names and how their values begin, on one line")
    status: Status
    state: RunState = Field(description="As `status`, but `amended` if it stopped only for a revision to replace it")
    reason: Reason | None
    started_at: str
    ended_at: str | None


class Runs(Value):
    runs: list[ListedRun]
    more: bool
    workflows: list[str] = Field(description="Every workflow that you have a run of, whatever the filter")


@Route("POST", "/api/runs", status=201)
async def start_run(call: Call, body: NewRun) -> Snapshot:
    """Start a workflow. A refusal leaves nothing behind. 409 if the conversation is at work or has a live run."""
    if body.worktree and body.conversation_id is not None:
        raise UsageError("A worktree needs a new conversation. Give `worktree` or `conversation_id`, not both.")
    view = None if body.conversation_id is None else await call.view(body.conversation_id)
    path, workflow, shown = await asyncio.to_thread(_wanted, call.library(view), body)
    inputs, task, user = body.inputs or {}, body.task or "", call.user.name
    check_given(workflow.inputs, inputs, view.summary.workspace if view else call.workspace)
    if body.draft:
        await asyncio.to_thread(require_model, call.handrail, workflow, call.library(view))
    command = Activate(
        name=body.workflow,
        path=str(path),
        hash=shown,
        task=task,
        inputs=inputs,
        tests=body.tests,
        user=user,
        key=call.key,
    )
    files = await earlier_files(call, body.artifacts)
    if view:
        return await start_in(call.service, view, command, files)
    return await start_in_new(call.service, call.user.owner, call.workspace, command, files, worktree=body.worktree)


def _wanted(library: Library, body: NewRun) -> tuple[Path, Workflow, str | None]:
    if body.draft:
        editable, shown = shown_copy(library, body.workflow, body.hash)
        return editable.working, editable.load().require(), shown
    if body.hash is not None:
        raise UsageError("`hash` goes with `draft`. To run fixed files, name a version, as in `name@3`.")
    entry = library.get(body.workflow)
    return entry.path, entry.loaded.require(), None


@Route("GET", "/api/runs", etag=True)
async def list_runs(call: Call, query: RunFilter) -> Runs:
    """Your runs and their revisions, the latest first. With its ETag, no change is a 304."""
    if query.conversation_id is not None:
        await call.view(query.conversation_id)
    only = query.model_dump(exclude={"q", "status", "state", "offset", "limit"}, exclude_none=True)
    only |= {name: only[name].timestamp() for name in only.keys() & {"since", "until"}}
    if query.status or query.state:
        only["states"] = [
            it for it in get_args(RunState) if query.state in (None, it) and query.status in (None, _status(it))
        ]
    found = await listed(call.service, call.user.owner, only, query.q, query.offset, query.limit + 1)
    runs = list(map(_listed, found[: query.limit]))
    workflows = await call.handrail.store.runs.workflows(call.user.owner)
    return Runs(runs=runs, more=len(found) > query.limit, workflows=workflows)


def _status(state: str) -> str:
    return "stopped" if state == "amended" else state


def _listed(run: IndexedRun) -> ListedRun:
    times = {"started_at": timestamp(run.started_at), "ended_at": run.ended_at and timestamp(run.ended_at)}
    return ListedRun.model_validate(run._asdict() | times | {"status": _status(run.state)})


@Route("GET", "/api/runs/{run_id}", etag=True, cost=0.2)
async def get_run(call: Call, view: View, run_id: str) -> Snapshot:
    """The snapshot of this run, even if its conversation has a later one. With its ETag, no change is a 304."""
    return view.snapshot_of(run_id)
