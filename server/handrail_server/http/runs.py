"""Runs by their own ids: starting one, listing them, and reading one."""

import asyncio
from pathlib import Path
from typing import Any, Literal, get_args

from aiohttp import web
from pydantic import AwareDatetime, Field

from handrail.authoring.library import Library
from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail.run.events import Reason
from handrail.run.snapshot import Snapshot
from handrail.run.state import RunState
from handrail.runtime.activation import check_inputs
from handrail.runtime.attachments import MAX_ATTACHMENTS
from handrail.runtime.commands import Activate
from handrail.runtime.projection import timestamp
from handrail.store.run_index import IndexedRun
from handrail.workflow.schema import Workflow
from handrail_server.http.artifacts import EarlierArtifact, earlier_files
from handrail_server.http.documents import shown_copy
from handrail_server.http.responses import tagged
from handrail_server.http.routing import Body, Call, Page, Routes
from handrail_server.serving.model_need import require_model
from handrail_server.serving.runs import list_runs as listed
from handrail_server.serving.runs import start_in, start_in_new

routes = Routes()
Status = Literal["running", "waiting", "done", "stopped", "failed"]


class NewRun(Body):
    workflow: str = Field(description="Its name, or `name@3`")
    draft: bool = Field(
        False, description="Try its draft, if it has one. 409 `no_model` if it needs a model and none is set"
    )
    hash: str | None = Field(None, description="With `draft`: the workflow's, as you saw it. 409 if it has changed")
    task: str | None = None
    inputs: dict[str, Any] | None = Field(None, description="Text is converted to each field's type")
    conversation_id: str | None = Field(None, description="Without it, the run gets a new conversation")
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


@routes("POST", "/api/runs", status=201)
async def start_run(call: Call, body: NewRun) -> Snapshot:
    """Start a workflow. A refusal leaves nothing behind. 409 if the conversation is at work or has a live run."""
    view = None if body.conversation_id is None else await call.view(body.conversation_id)
    path, workflow, shown = await asyncio.to_thread(_wanted, call.library(view), body)
    inputs, task, user = body.inputs or {}, body.task or "", call.user.name
    check_inputs(workflow, inputs, view.summary.workspace if view else call.workspace)
    if body.draft:
        await asyncio.to_thread(require_model, call.handrail, workflow, call.library(view))
    command = Activate(
        name=body.workflow, path=str(path), hash=shown, task=task, inputs=inputs, user=user, key=call.key
    )
    files = await earlier_files(call, body.artifacts)
    if view:
        return await start_in(call.service, view, command, files)
    return await start_in_new(call.service, call.user.owner, call.workspace, command, files)


def _wanted(library: Library, body: NewRun) -> tuple[Path, Workflow, str | None]:
    if body.draft:
        editable, shown = shown_copy(library, body.workflow, body.hash)
        return editable.working, editable.load().require(), shown
    if body.hash is not None:
        raise UsageError("`hash` goes with `draft`. To run fixed files, name a version, as in `name@3`.")
    entry = library.get(body.workflow)
    return entry.path, entry.loaded.require(), None


@routes("GET", "/api/runs", returns=Runs)
async def list_runs(call: Call, query: RunFilter) -> web.Response:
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
    return tagged(call.request, Runs(runs=runs, more=len(found) > query.limit, workflows=workflows))


def _status(state: str) -> str:
    return "stopped" if state == "amended" else state


def _listed(run: IndexedRun) -> ListedRun:
    times = {"started_at": timestamp(run.started_at), "ended_at": run.ended_at and timestamp(run.ended_at)}
    return ListedRun.model_validate(run._asdict() | times | {"status": _status(run.state)})


@routes("GET", "/api/runs/{run_id}", returns=Snapshot, cost=0.2)
async def get_run(call: Call, run_id: str) -> web.Response:
    """The snapshot of this run, even if its conversation has a later one. With its ETag, no change is a 304."""
    return tagged(call.request, (await call.run(run_id))[0].snapshot_of(run_id))
