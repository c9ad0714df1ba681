"""A workflow as the editor is given it, and the one way in which routes change it."""

import asyncio
from collections.abc import Callable
from typing import Literal

from pydantic import Field

from handrail.base.values import Value
from handrail.workflow.editor.editing import source_of
from handrail.workflow.editor.shelf import Contents, Shelf, changing, shelf_of, unchanged_since
from handrail.workflow.editor.written import Written, has_nodes, written_form
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import Files
from handrail.workflow.library import Library, Origin
from handrail.workflow.problems import Problem
from handrail_server.http.routing import Call

# JSON may take six bytes for one of a file's, and a request may carry both the text and its data.
MAX_EDIT_BYTES = 8_000_000


class FolderFile(Value):
    path: str
    size: int
    executable: bool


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


def document(shelf: Shelf, now: Contents, files: Files, problems: tuple[Problem, ...]) -> Document:
    return Document(
        **dict(parsed(source_of(files), problems)),
        name=shelf.name,
        origin=shelf.origin,
        hash=now.hash,
        draft=now.draft is not None,
        published=now.published is not None,
        stale=now.is_stale,
        version=next((it.number for it in shelf.versions.all() if it.hash == now.published_hash), None),
        files=[
            FolderFile(path=path, size=len(file.content), executable=file.is_executable)
            for path, file in files.items()
            if path != FILE_NAME
        ],
    )


def working_document(library: Library, name: str) -> Document:
    shelf = shelf_of(library, name)
    now = shelf.read()
    return document(shelf, now, now.working, shelf.load().problems)


async def shelf_in(call: Call) -> Shelf:
    """The one that the path names."""
    return await asyncio.to_thread(shelf_of, call.library(), call.request.match_info["name"])


async def change(
    call: Call, digest: str | None, make: Callable[[Shelf, Contents], None], name: str | None = None
) -> Document:
    """`make` is called only if the workflow still has this hash or, with none, does not exist yet."""
    library, name = call.library(), call.request.match_info["name"] if name is None else name

    def run() -> Document:
        with changing(library):
            # To a save, a workflow that was deleted meanwhile is one that has changed.
            shelf = shelf_of(library, name, new=digest is None or call.request.method == "PUT")
            make(shelf, unchanged_since(shelf, digest))
            return working_document(library, name)

    return await asyncio.to_thread(run)
