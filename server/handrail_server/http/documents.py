"""A workflow as the editor is given it, and the one way in which routes change it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from handrail.authoring.editor.drafts import Contents, EditableWorkflow, library_lock, open_workflow
from handrail.authoring.editor.form_data import Written, has_nodes, written_form
from handrail.authoring.editor.merging import differing
from handrail.authoring.editor.text_files import source_of, text_of
from handrail.authoring.library import Library, Origin
from handrail.base.errors import ConflictError
from handrail.base.values import Value
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import Files, hash_of
from handrail.workflow.hints import code, listing
from handrail.workflow.problems import Problem
from handrail_server.http.routing import Call

# JSON may take six bytes for one of a file's, and a request may carry both the text and its data.
MAX_EDIT_BYTES = 8_000_000
_REMEMBERED = 200

_shown: dict[tuple[str, str], set[tuple[str, int]]] = {}
"""By a workflow's name and hash, its files' `_marks`. A refusal names what has changed since, if this has it."""


class FolderFile(Value):
    path: str
    size: int
    executable: bool
    hash: str = Field(description="The SHA-256 of its bytes")


class ChangedFile(Value):
    path: str
    change: Literal["added", "removed", "changed"]
    before: str | None
    after: str | None
    binary: bool = Field(description="A side is not text, so null does not mean that the file is absent")


class Difference(Value):
    files: list[ChangedFile]


class Parsed(Value):
    source: str = Field(description="WORKFLOW.md, exactly")
    workflow: Written | None = Field(
        description="The keys that it has, in their long forms, and `body`. Null if its YAML is broken"
    )
    dialect: Literal["stages", "nodes"]
    problems: list[Problem]


class Document(Parsed):
    name: str
    origin: Origin
    hash: str = Field(description="Of the draft and the published files. Every change names it")
    draft: bool = Field(description="It has changes that are not published")
    published: bool
    stale: bool = Field(description="The published files changed after the draft began")
    version: int | None = Field(description="The version that the published files are the same as")
    files: list[FolderFile]


def parsed(source: str, problems: tuple[Problem, ...]) -> Parsed:
    dialect: Literal["stages", "nodes"] = "nodes" if has_nodes(source) else "stages"
    return Parsed(source=source, workflow=written_form(source), dialect=dialect, problems=list(problems))


def listed(files: Files) -> list[FolderFile]:
    return [
        FolderFile(path=path, size=len(content), executable=runs, hash=hashlib.sha256(content).hexdigest())
        for path, (content, runs) in files.items()
        if path != FILE_NAME
    ]


def changed_files(old: Files, new: Files) -> list[ChangedFile]:
    return [
        ChangedFile(
            path=path,
            change="added" if path not in old else "removed" if path not in new else "changed",
            before=text_of(old.get(path)),
            after=text_of(new.get(path)),
            binary=any(path in side and text_of(side[path]) is None for side in (old, new)),
        )
        for path in differing(old, new)
    ]


def document(editable: EditableWorkflow, now: Contents, files: Files, problems: tuple[Problem, ...]) -> Document:
    _shown[editable.name, now.hash] = _marks(now)
    for oldest in list(_shown)[:-_REMEMBERED]:
        _shown.pop(oldest, None)
    return Document(
        **dict(parsed(source_of(files), problems)),
        name=editable.name,
        origin=editable.origin,
        hash=now.hash,
        draft=now.draft is not None,
        published=now.published is not None,
        stale=now.is_stale,
        version=next((it.number for it in editable.versions.all() if it.hash == now.published_hash), None),
        files=listed(files),
    )


def working_document(library: Library, name: str) -> Document:
    editable = open_workflow(library, name)
    now = editable.read()
    return document(editable, now, now.working, editable.load().problems)


def unchanged_since(editable: EditableWorkflow, digest: str | None) -> Contents:
    """The workflow's files, if that is what the caller last saw. None stands for nothing."""
    now, name = editable.read(), code(editable.name)
    if digest is None and editable.exists:
        raise ConflictError(f"The library already has {name}. Choose another name, or give its `hash`.")
    if digest is not None and digest != now.hash:
        marks = _marks(now)
        paths = sorted({path for path, _ in marks ^ _shown.get((editable.name, digest), marks)})
        which = f": {listing(paths)}" if paths else ""
        raise ConflictError(f"{name} has changed since you opened it, in another tab or on disk{which}.")
    return now


def shown_copy(library: Library, name: str, digest: str | None) -> tuple[EditableWorkflow, str | None]:
    """The workflow for a trial run and, given `digest`, the hash that the run's pinned folder must have."""
    editable = open_workflow(library, name)
    return editable, None if digest is None else hash_of(unchanged_since(editable, digest).working)


def _marks(now: Contents) -> set[tuple[str, int]]:
    sides = enumerate((now.working, now.published or {}))
    return {(path, hash((side, file))) for side, files in sides for path, file in files.items()}


@contextmanager
def changing(call: Call, name: str, digest: str | None) -> Iterator[tuple[EditableWorkflow, Contents]]:
    """Under the library's lock, and only if the workflow still has this hash or, with none, does not exist yet."""
    with library_lock(library := call.library()):
        # To a save, a workflow that was deleted meanwhile is one that has changed.
        editable = open_workflow(library, name, new=digest is None or call.request.method == "PUT")
        yield editable, unchanged_since(editable, digest)
