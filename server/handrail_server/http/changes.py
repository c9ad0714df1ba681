"""What was changed in the workspace's files, and taking it back."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from handrail.base.errors import NotFoundError
from handrail.run.changes import FilesChanged, FilesUndone
from handrail.run.conflicts import check_unmoved
from handrail.runtime.changes import (
    Changes,
    UndoPreview,
    changes_of,
    patch_of,
    preview_restart,
    preview_undo,
    request_changes,
    stored_changes,
)
from handrail.runtime.commands import Undo
from handrail_server.http.messages import PATIENCE
from handrail_server.http.routing import DATA, Body, Call, Query, Route, as_json
from handrail_server.serving.answering import view_of_request
from handrail_server.serving.views import View

_CONVERSATION = "/api/conversations/{conversation_id}"
_RUN = "/api/runs/{run_id}"
Stage = Annotated[str | None, Field(description="Only what this stage or visit changed")]


class Part(Query):
    file: str | None = Field(None, description="Only the file with this `path`, whose patch is then cut far later")
    patches: bool = Field(True, description="false leaves out each file's `patch` and `text`")


class StagePart(Part):
    stage: Stage = None


class Redoing(Body):
    keep: list[str] = Field([], description="Files to leave as they are, such as the preview's `conflicts`")
    token: str | None = Field(
        None, description="Of a dry run with the same `keep`. 409 if other files would change now"
    )
    dry_run: bool = Field(False, description="Only tell what it would do")


class Undoing(Redoing):
    to: str | None = Field(None, description="A stage or a visit, to go back only to where that began")


@Route("GET", f"{_CONVERSATION}/changes", etag=True)
async def get_conversation_changes(call: Call, view: View, query: StagePart) -> Changes:
    """What all of its turns and runs changed, less what was undone. A `stage` is of its latest run. It has an ETag."""
    await view.catch_up()
    return _trimmed(await changes_of(view.summary, None, query.stage, query.file), query)


@Route("GET", f"{_RUN}/changes", etag=True)
async def get_run_changes(call: Call, view: View, run_id: str, query: StagePart) -> Changes:
    """What the run and its revisions changed, less what was undone. Secrets are masked. It has an ETag."""
    await view.catch_up()
    return _trimmed(await changes_of(view.summary, run_id, query.stage, query.file), query)


@Route("GET", f"{_CONVERSATION}/events/{{seq}}/changes", etag=True)
async def get_event_changes(call: Call, view: View, seq: str, query: Part) -> Changes:
    """What a `files_changed` or a `files_undone` event did to the files. It has an ETag."""
    await view.catch_up()
    number = int(seq) if seq.isascii() and seq.isdigit() and len(seq) < 19 else 0
    found = await view.events(number - 1, number) if 0 < number <= view.summary.seq else []
    if not (found and isinstance(fact := found[0].fact, FilesChanged | FilesUndone)):
        raise NotFoundError(f"This conversation has no event {seq[:80]!r} that changed files.")
    return _trimmed(await stored_changes(view.summary, fact.change, query.file), query)


@Route("GET", "/api/requests/{request_id}/changes", etag=True)
async def get_request_changes(call: Call, request_id: str, query: Part) -> Changes:
    """The changes that a request is about, for its conversation's owner and its approvers. It has an ETag."""
    view = await view_of_request(call.service, request_id, call.user.owner)
    request = view.summary.requests.all[request_id]
    return _trimmed(await request_changes(view.summary, request, query.file), query)


@Route("GET", f"{_CONVERSATION}/patch", returns="application/octet-stream")
async def get_conversation_patch(call: Call, view: View, stage: Stage = None) -> web.Response:
    """The conversation's changes to the workspace, whole and unmasked, as a file that `git apply` takes."""
    return await _patch(view, None, stage)


@Route("GET", f"{_RUN}/patch", returns="application/octet-stream")
async def get_run_patch(call: Call, view: View, run_id: str, stage: Stage = None) -> web.Response:
    """The run's changes to the workspace, whole and unmasked, as a file that `git apply` takes."""
    return await _patch(view, run_id, stage)


@Route("POST", f"{_CONVERSATION}/undo", returns=UndoPreview)
async def undo_latest(call: Call, view: View, body: Undoing) -> web.Response:
    """Undo the live run, else the run or the turn that last changed files. It answers as a run's undo does, 202 too."""
    return await _undo(call, view, body, to=body.to)


@Route("POST", f"{_RUN}/undo", returns=UndoPreview)
async def undo_run(call: Call, view: View, run_id: str, body: Undoing) -> web.Response:
    """Take the run's changes back, and stop it if it is live. The answer is the preview from just before.

    409 if someone else's changes are in the way: nothing is changed, and the error's `fields` names the files.
    202 if the conversation's writer has not taken it yet; a refusal is then a notice.
    """
    return await _undo(call, view, body, run_id=run_id, to=body.to)


@Route("POST", f"{_CONVERSATION}/redo", returns=UndoPreview)
async def redo_latest(call: Call, view: View, body: Redoing) -> web.Response:
    """Put back what the conversation's last undo took. It answers as an undo does, 202 too."""
    return await _undo(call, view, body, redo=True)


@Route("POST", f"{_RUN}/redo", returns=UndoPreview)
async def redo_run(call: Call, view: View, run_id: str, body: Redoing) -> web.Response:
    """Put back what the last undo took. It answers as an undo does, 202 too, and 409 if that was of another run."""
    return await _undo(call, view, body, run_id=run_id, redo=True)


@Route("GET", f"{_RUN}/restart-preview")
async def get_restart_preview(call: Call, view: View, run_id: str) -> UndoPreview:
    """The files that a restart would take back. It leaves `conflicts` as they are. 409 if there is a later run."""
    await view.catch_up()
    check_unmoved(view.summary.runs.current, run_id, None)
    return await preview_restart(view.summary)


def _trimmed(changes: Changes, part: Part) -> Changes:
    if part.patches:
        return changes
    bare = {"patch": "", "text": None, "cut": True}
    lists = {name: [it.model_copy(update=bare) for it in getattr(changes, name)] for name in ("files", "run_files")}
    return changes.model_copy(update=lists)


async def _patch(view: View, run_id: str | None, stage: str | None) -> web.Response:
    await view.catch_up()
    patch = await patch_of(view.summary, run_id, stage)
    headers = DATA | {"Content-Disposition": f'attachment; filename="{run_id or view.id}.patch"'}
    return web.Response(body=patch, content_type="application/octet-stream", headers=headers)


async def _undo(
    call: Call, view: View, body: Redoing, *, run_id: str | None = None, to: str | None = None, redo: bool = False
) -> web.Response:
    command = Undo(run_id=run_id, to=to, redo=redo, keep=tuple(body.keep), token=body.token, user=call.user.name)
    await view.catch_up()
    preview = await preview_undo(view.summary, command, or_refuse=not body.dry_run)
    done = body.dry_run or await call.service.submit(view, command, wait=PATIENCE)
    return as_json(preview, 200 if done else 202)
