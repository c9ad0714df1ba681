"""How the web client saves. It sends each changed file with the text that it began from, to be merged."""

from contextlib import suppress

from pydantic import Field

from handrail.authoring.editor import text_files
from handrail.authoring.editor.drafts import deleted_files, library_lock, open_workflow
from handrail.authoring.editor.merging import Merge, Side, merge
from handrail.authoring.library import Origin
from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import File, Files
from handrail_server.http.documents import (
    MAX_EDIT_BYTES,
    ChangedFile,
    Document,
    changed_files,
    changing,
    document,
    unchanged_since,
    working_document,
)
from handrail_server.http.routing import Body, Call, Routes

routes = Routes()
_DRAFT = "/api/workflows/{name}/draft"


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


@routes("POST", f"{_DRAFT}/edits", max_body=MAX_EDIT_BYTES, client_only=True)
def merge_into_draft(call: Call, name: str, body: Edits) -> Merged:
    """Merge edits, and what has changed on disk, into the draft. 409 `overlap` if a person has to choose."""
    with library_lock(library := call.library()):
        editable = open_workflow(library, name)
        now = editable.read() if body.hash is None else unchanged_since(editable, body.hash)
        editable.take_in(now, merged_with(now.working, body.edits), body.winner)
        now = editable.read()
        texts = {path: text for path in body.read if (text := text_files.text_of(now.working.get(path))) is not None}
        return Merged(
            document=document(editable, now, now.working, editable.load().problems),
            files={
                path: FileContent(text=text, executable=now.working[path].is_executable) for path, text in texts.items()
            },
        )


@routes("POST", f"{_DRAFT}/overlap", max_body=MAX_EDIT_BYTES, client_only=True)
def overlap_with_draft(call: Call, name: str, body: Edits) -> Overlap:
    """Where these edits conflict with the draft or, if they don't, where the draft conflicts with the disk."""
    editable = open_workflow(call.library(), name)
    now = editable.read()
    merged = editable.conflict(now, merged_with(now.working, body.edits))
    return Overlap(hash=now.hash, files=changed_files(merged.theirs, merged.mine))


@routes("POST", f"{_DRAFT}/copy", status=201, max_body=MAX_EDIT_BYTES, client_only=True)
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
    base, mine = dict(files), files
    for edit in edits:
        # The editor does not show whether WORKFLOW.md is executable.
        runs = None if edit.path == FILE_NAME else edit.mine.executable
        mine = text_files.with_text(mine, edit.path, edit.mine.text, runs)
        was = mine[edit.path].is_executable if runs is None else edit.base.executable
        base[edit.path] = File(edit.base.text.encode(), was)
    return merge(base, mine, files)
