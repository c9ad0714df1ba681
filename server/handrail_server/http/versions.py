"""A workflow's versions: publishing one, comparing two, and going back to one."""

import asyncio

from pydantic import Field

from handrail.base.values import Value
from handrail.workflow.editor.editing import text_of
from handrail.workflow.editor.shelf import Shelf
from handrail.workflow.files import Source
from handrail.workflow.folder import Files, read_files
from handrail.workflow.versions import WorkflowVersion
from handrail_server.http.documents import Document, change, shelf_in
from handrail_server.http.routing import Body, Call, Query, Routes

routes = Routes()
_SIDE = "A version's number, `published` or `draft`"


class WorkflowVersions(Value):
    versions: list[WorkflowVersion]


class Restoring(Body):
    hash: str


class Publishing(Body):
    hash: str | None = Field(None, description="With it, only the files that the caller has seen are published")
    note: str = Field("", max_length=1000)
    overwrite: bool = Field(False, description="Even though the published files changed after the draft began")


class Sides(Query):
    from_: str = Field("published", alias="from", description=_SIDE)
    to: str = Field("draft", description=_SIDE)


class ChangedFile(Value):
    path: str
    before: str | None
    after: str | None
    binary: bool = Field(description="A side is not text, so null does not mean that the file is absent")


class Difference(Value):
    files: list[ChangedFile]


@routes("GET", "/api/workflows/{name}/versions")
async def list_versions(call: Call) -> WorkflowVersions:
    """The newest first."""
    return WorkflowVersions(versions=await asyncio.to_thread((await shelf_in(call)).versions.all))


@routes("POST", "/api/workflows/{name}/versions")
async def publish_workflow(call: Call, body: Publishing) -> Document:
    """Validate the draft, make it a version, and have it run from now on. The same files again make no new version."""
    digest = body.hash or (await asyncio.to_thread((await shelf_in(call)).read)).hash
    return await change(
        call, digest, lambda shelf, _: shelf.publish(call.user.name, body.note, overwrite=body.overwrite)
    )


@routes("POST", "/api/workflows/{name}/versions/{number}/restore")
async def restore_version(call: Call, body: Restoring) -> Document:
    """Make a version the draft."""
    number = call.request.match_info["number"]
    return await change(call, body.hash, lambda shelf, now: shelf.save(now, _version(shelf, number)))


@routes("GET", "/api/workflows/{name}/diff")
async def compare_versions(call: Call, query: Sides) -> Difference:
    """The files that differ, with both texts."""
    shelf = await shelf_in(call)
    old, new = [await asyncio.to_thread(_side, shelf, side) for side in (query.from_, query.to)]
    return Difference(
        files=[
            ChangedFile(
                path=path,
                before=text_of(old.get(path)),
                after=text_of(new.get(path)),
                binary=any(path in side and text_of(side[path]) is None for side in (old, new)),
            )
            for path in sorted(old.keys() | new.keys())
            if old.get(path) != new.get(path)
        ]
    )


def _version(shelf: Shelf, number: str) -> Files:
    return read_files(Source.at(shelf.versions.folder(number)))


def _side(shelf: Shelf, side: str) -> Files:
    if side == "published":
        return shelf.read().published or {}
    return shelf.read().working if side == "draft" else _version(shelf, side)
