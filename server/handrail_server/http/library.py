"""One workflow of the library: reading, saving and deleting it, its files, and merging an editor's changes into it."""

import asyncio
from contextlib import suppress
from typing import Annotated, Self

from pydantic import Field, model_validator

from handrail.authoring.editor import text_files
from handrail.authoring.editor.drafts import EditableWorkflow, deleted_files, library_lock, open_workflow
from handrail.authoring.editor.form_data import Written
from handrail.authoring.editor.merging import Merge, Side, merge
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.editor.text_files import source_of
from handrail.authoring.library import Origin
from handrail.base.errors import ConflictError, UsageError
from handrail.base.values import Value
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import File, Files
from handrail_server.http import documents
from handrail_server.http.documents import MAX_EDIT_BYTES, ChangedFile, Document, changing, working_document
from handrail_server.http.routing import Body, Call, Route
from handrail_server.serving.runs import list_runs

_ONE = "/api/workflows/{name}"


class FileContent(Body):
    text: str
    executable: bool


class FileEdit(Body):
    path: str
    base: FileContent = Field(description="What the edit began from")
    mine: FileContent


class Edits(Body):
    edits: list[FileEdit] = Field([], max_length=100)
    read: list[str] = Field([], max_length=1000, description="The files whose merged text the answer is to have")
    winner: Side | None = Field(None, description="Of the overlap that was shown. The other side is kept")
    hash: str | None = Field(None, description="Of that overlap")


class Merged(Value):
    document: Document
    files: dict[str, FileContent] = Field(description="Those asked for, unless they are gone or are not text")


class Overlap(Value):
    hash: str
    files: list[ChangedFile] = Field(description="`before` is the file if theirs wins, and `after` if mine does")


class Rescue(Body):
    name: str = Field(description="Of the copy")
    origin: Origin = Field("user", description="Where the deleted workflow was")
    edits: list[FileEdit] = Field([], max_length=100)
    source: str = Field(description="WORKFLOW.md, as the editor has it")


@Route("POST", f"{_ONE}/draft/edits", max_body=MAX_EDIT_BYTES, client_only=True)
def merge_into_draft(call: Call, name: str, body: Edits) -> Merged:
    """Merge edits, and what has changed on disk, into the draft. 409 `overlap` if a person has to choose."""
    with library_lock(library := call.library()):
        editable = open_workflow(library, name)
        now = editable.read() if body.hash is None else documents.unchanged_since(editable, body.hash)
        editable.take_in(now, merged_with(now.working, body.edits), body.winner)
        now = editable.read()
        texts = {path: text for path in body.read if (text := text_files.text_of(now.working.get(path))) is not None}
        files = {path: FileContent(text=it, executable=now.working[path].is_executable) for path, it in texts.items()}
        return Merged(document=documents.document(editable, now, now.working, editable.load().problems), files=files)


@Route("POST", f"{_ONE}/draft/overlap", max_body=MAX_EDIT_BYTES, client_only=True)
def overlap_with_draft(call: Call, name: str, body: Edits) -> Overlap:
    """Where these edits conflict with the draft or, if they don't, where the draft conflicts with the disk."""
    editable = open_workflow(call.library(), name)
    now = editable.read()
    merged = editable.conflict(now, merged_with(now.working, body.edits))
    return Overlap(hash=now.hash, files=documents.changed_files(merged.theirs, merged.mine))


@Route("POST", f"{_ONE}/draft/copy", status=201, max_body=MAX_EDIT_BYTES, client_only=True)
def rescue_workflow(call: Call, name: str, body: Rescue) -> Document:
    """Make a new draft of a workflow that was deleted while it was open, with its files and these edits."""
    with changing(call, body.name, None) as (editable, now):
        files = merged_with(deleted_files(call.library(), name, body.origin), body.edits).mine
        files = text_files.with_text(files, FILE_NAME, body.source)
        # A text that does not parse keeps its old name, which shows as a problem once it does.
        with suppress(UsageError):
            files = text_files.renamed(files, body.name)
        editable.save(now, files)
        return working_document(call.library(), body.name)


def merged_with(files: Files, edits: list[FileEdit]) -> Merge:
    """The web client saves by sending each changed file with the text that it began from."""
    base, mine = dict(files), files
    for edit in edits:
        # The editor does not show whether WORKFLOW.md is executable.
        runs = None if edit.path == FILE_NAME else edit.mine.executable
        mine = text_files.with_text(mine, edit.path, edit.mine.text, runs)
        was = mine[edit.path].is_executable if runs is None else edit.base.executable
        base[edit.path] = File(edit.base.text.encode(), was)
    return merge(base, mine, files)


class NewWorkflow(Body):
    name: str
    copy_of: str | None = None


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


class Discarded(Value):
    document: Document | None = Field(description="Null if it was never published, and so is gone")


class FolderFiles(Value):
    files: list[documents.FolderFile]


class FileText(Value):
    path: str
    text: str | None = Field(description="Null unless it is UTF-8 text of at most 1 MB")


class FileSaving(Body):
    text: str
    hash: str
    executable: bool | None = Field(None, description="If left out it stays; a new file is if it starts with `#!`")


@Route("POST", "/api/workflows", status=201)
def create_workflow(call: Call, body: NewWorkflow) -> Document:
    """Start an empty draft, or copy a workflow. A copy is published if it is valid."""
    with changing(call, body.name, None) as (editable, now):
        if body.copy_of is None:
            editable.save(now, text_files.blank(body.name))
        else:
            original = open_workflow(call.library(), body.copy_of).read()
            editable.save(now, text_files.renamed(original.working, body.name))
            _publish_if_valid(editable, call)
        return working_document(call.library(), body.name)


@Route("GET", _ONE)
def get_workflow(
    call: Call, name: str, published: Annotated[bool, Field(description="What runs, even if there is a draft")] = False
) -> Document:
    """A workflow to edit: its draft, if it has one."""
    library = call.library()
    if not published:
        return working_document(library, name)
    editable, problems = open_workflow(library, name), library.get(name).loaded.problems
    return documents.document(editable, now := editable.read(), now.published or {}, problems)


@Route("PUT", _ONE, max_body=MAX_EDIT_BYTES)
def save_workflow(call: Call, name: str, body: Saving) -> Document:
    """Save WORKFLOW.md, and publish it. With `draft`, or with errors, it is kept as the draft. 409 for a stale hash."""
    with changing(call, name, body.hash) as (editable, now):
        source = body.source or "" if body.workflow is None else rewrite(source_of(now.working), body.workflow)
        editable.save(now, text_files.with_text(now.working, FILE_NAME, source))
        if not (body.draft or now.is_stale):
            _publish_if_valid(editable, call)
        return working_document(call.library(), name)


@Route("DELETE", _ONE)
async def delete_workflow(call: Call, name: str) -> None:
    """Delete its files and its draft. Its versions and its replaced work stay. 409 while a run of it is live."""
    name = (await asyncio.to_thread(open_workflow, library := call.library(), name)).name
    live = {"workflow": name, "states": ["running", "waiting"]}
    for run in await list_runs(call.service, call.user.owner, live, "", 0, 1):
        raise ConflictError(f"A run of {name} is {run.state} in conversation {run.conversation_id}. Stop it first.")

    def delete() -> None:
        with library_lock(library):
            open_workflow(library, name).delete()

    await asyncio.to_thread(delete)


@Route("DELETE", f"{_ONE}/draft")
def discard_draft(call: Call, name: str, hash: str) -> Discarded:
    """Drop the changes that are not published. They are kept as replaced work."""
    with changing(call, name, hash) as (editable, now):
        editable.replace(now, now.published or {}, "discard")
        return Discarded(document=working_document(call.library(), name) if editable.exists else None)


@Route("GET", f"{_ONE}/files")
def list_files(call: Call, name: str) -> FolderFiles:
    """The files beside WORKFLOW.md, in the draft if there is one."""
    return FolderFiles(files=working_document(call.library(), name).files)


@Route("GET", f"{_ONE}/file")
def get_file(call: Call, name: str, path: str) -> FileText:
    """One file's text."""
    now = open_workflow(call.library(), name).read()
    return FileText(path=path, text=text_files.text_of(text_files.file_at(now.working, path)))


@Route("PUT", f"{_ONE}/file", max_body=MAX_EDIT_BYTES)
def save_file(call: Call, name: str, path: str, body: FileSaving) -> Document:
    """Write one file of the draft."""
    with changing(call, name, body.hash) as (editable, now):
        editable.save(now, text_files.with_text(now.working, path, body.text, body.executable))
        return working_document(call.library(), name)


@Route("DELETE", f"{_ONE}/file")
def delete_file(call: Call, name: str, hash: str, path: str) -> Document:
    """Remove one file from the draft. The draft that had it is kept as replaced work."""
    with changing(call, name, hash) as (editable, now):
        editable.replace(now, text_files.without(now.working, path), "remove")
        return working_document(call.library(), name)


def _publish_if_valid(editable: EditableWorkflow, call: Call) -> None:
    if editable.load().workflow:
        editable.publish(call.user.name)
