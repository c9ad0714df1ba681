"""One workflow of the library: reading, saving and deleting it, and the files in its folder."""

import asyncio
from typing import Self

from pydantic import Field, model_validator

from handrail.authoring.editor import text_files
from handrail.authoring.editor.drafts import EditableWorkflow, library_lock, open_workflow
from handrail.authoring.editor.form_data import Written
from handrail.authoring.editor.rewriting import rewrite
from handrail.base.errors import ConflictError
from handrail.base.values import Value
from handrail.workflow.files import FILE_NAME
from handrail_server.http.documents import (
    MAX_EDIT_BYTES,
    Document,
    FolderFile,
    changing,
    document,
    working_document,
)
from handrail_server.http.routing import Body, Call, Done, Query, Routes
from handrail_server.serving.runs import list_runs

routes = Routes()
_ONE = "/api/workflows/{name}"


class NewWorkflow(Body):
    name: str
    copy_of: str | None = None


class Reading(Query):
    published: bool = Field(False, description="What runs, even if there is a draft")


class Saving(Body):
    source: str | None = None
    workflow: Written | None = Field(None, description="As GET gave it, changed. Only what differs is written")
    hash: str | None = Field(None, description="The one that the edit started from. None creates the workflow")
    draft: bool = Field(False, description="Leave what runs as it is")

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.source is None) == (self.workflow is None):
            raise ValueError("give either `source` or `workflow`")
        return self


class Since(Query):
    hash: str


class Discarded(Value):
    document: Document | None = Field(description="Null if it was never published, and so is gone")


class FileQuery(Query):
    path: str


class FileSince(FileQuery, Since):
    pass


class FolderFiles(Value):
    files: list[FolderFile]


class FileText(Value):
    path: str
    text: str | None = Field(description="Null unless it is UTF-8 text of at most 1 MB")


class FileSaving(Body):
    text: str
    hash: str
    executable: bool | None = Field(None, description="If left out it stays; a new file is if it starts with `#!`")


@routes("POST", "/api/workflows", status=201)
def create_workflow(call: Call, body: NewWorkflow) -> Document:
    """Start an empty draft, or copy a workflow. A copy is published if it is valid."""
    with changing(call, body.name, None) as (editable, now):
        if body.copy_of is None:
            editable.save(now, text_files.blank(body.name))
        else:
            editable.save(
                now, text_files.renamed(open_workflow(call.library(), body.copy_of).read().working, body.name)
            )
            _publish_if_valid(editable, call)
        return working_document(call.library(), body.name)


@routes("GET", _ONE)
def get_workflow(call: Call, name: str, query: Reading) -> Document:
    """A workflow to edit: its draft, if it has one."""
    library = call.library()
    if not query.published:
        return working_document(library, name)
    editable, problems = open_workflow(library, name), library.get(name).loaded.problems
    return document(editable, now := editable.read(), now.published or {}, problems)


@routes("PUT", _ONE, max_body=MAX_EDIT_BYTES)
def save_workflow(call: Call, name: str, body: Saving) -> Document:
    """Save WORKFLOW.md, and publish it. With `draft`, or with errors, it is kept as the draft. 409 for a stale hash."""
    with changing(call, name, body.hash) as (editable, now):
        source = (
            body.source or "" if body.workflow is None else rewrite(text_files.source_of(now.working), body.workflow)
        )
        editable.save(now, text_files.with_text(now.working, FILE_NAME, source))
        if not (body.draft or now.is_stale):
            _publish_if_valid(editable, call)
        return working_document(call.library(), name)


@routes("DELETE", _ONE)
async def delete_workflow(call: Call, name: str) -> Done:
    """Delete its files and its draft. Its versions and its replaced work stay. 409 while a run of it is live."""
    name = (await asyncio.to_thread(open_workflow, library := call.library(), name)).name
    live = {"workflow": name, "states": ["running", "waiting"]}
    for run in await list_runs(call.service, call.user.owner, live, "", 0, 1):
        raise ConflictError(f"A run of {name} is {run.state} in conversation {run.conversation_id}. Stop it first.")

    def delete() -> None:
        with library_lock(library):
            open_workflow(library, name).delete()

    await asyncio.to_thread(delete)
    return Done()


@routes("DELETE", f"{_ONE}/draft")
def discard_draft(call: Call, name: str, query: Since) -> Discarded:
    """Drop the changes that are not published. They are kept as replaced work."""
    with changing(call, name, query.hash) as (editable, now):
        editable.replace(now, now.published or {}, "discard")
        return Discarded(document=working_document(call.library(), name) if editable.exists else None)


@routes("GET", f"{_ONE}/files")
def list_files(call: Call, name: str) -> FolderFiles:
    """The files beside WORKFLOW.md, in the draft if there is one."""
    return FolderFiles(files=working_document(call.library(), name).files)


@routes("GET", f"{_ONE}/file")
def get_file(call: Call, name: str, query: FileQuery) -> FileText:
    """One file's text."""
    now = open_workflow(call.library(), name).read()
    return FileText(path=query.path, text=text_files.text_of(text_files.file_at(now.working, query.path)))


@routes("PUT", f"{_ONE}/file", max_body=MAX_EDIT_BYTES)
def save_file(call: Call, name: str, query: FileQuery, body: FileSaving) -> Document:
    """Write one file of the draft."""
    with changing(call, name, body.hash) as (editable, now):
        editable.save(now, text_files.with_text(now.working, query.path, body.text, body.executable))
        return working_document(call.library(), name)


@routes("DELETE", f"{_ONE}/file")
def delete_file(call: Call, name: str, query: FileSince) -> Document:
    """Remove one file from the draft. The draft that had it is kept as replaced work."""
    with changing(call, name, query.hash) as (editable, now):
        editable.replace(now, text_files.without(now.working, query.path), "remove")
        return working_document(call.library(), name)


def _publish_if_valid(editable: EditableWorkflow, call: Call) -> None:
    if editable.load().workflow:
        editable.publish(call.user.name)
