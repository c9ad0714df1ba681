"""A workflow's versions: publishing one, comparing two, and going back to one."""

from pydantic import Field

from handrail.authoring.editor.drafts import EditableWorkflow, open_workflow
from handrail.authoring.versions import Replaced, WorkflowVersion
from handrail.base.values import Value
from handrail.workflow.folder import Files
from handrail_server.http.documents import Difference, Document, changed_files, changing, working_document
from handrail_server.http.routing import Body, Call, Query, Route

_SIDE = "A version's number, the `hash` of replaced work, `published` or `draft`"


class WorkflowVersions(Value):
    versions: list[WorkflowVersion]
    replaced: list[Replaced] = Field(description="Work that was never published, and that something replaced")


class Restoring(Body):
    hash: str


class Publishing(Body):
    hash: str | None = Field(None, description="With it, only the files that the caller has seen are published")
    note: str = Field("", max_length=1000)
    overwrite: bool = Field(False, description="Even though the published files changed after the draft began")


class Sides(Query):
    from_: str = Field("published", alias="from", description=_SIDE)
    to: str = Field("draft", description=_SIDE)


@Route("GET", "/api/workflows/{name}/versions")
def list_versions(call: Call, name: str) -> WorkflowVersions:
    """The newest first."""
    editable = open_workflow(call.library(), name)
    return WorkflowVersions(versions=editable.versions.all(), replaced=editable.snapshots.replaced())


@Route("POST", "/api/workflows/{name}/versions")
def publish_workflow(call: Call, name: str, body: Publishing) -> Document:
    """Validate the draft, make it a version, and have it run from now on. The same files again make no new version."""
    with changing(call, name, body.hash or open_workflow(call.library(), name).read().hash) as (editable, _):
        editable.publish(call.user.name, body.note, overwrite=body.overwrite)
        return working_document(call.library(), name)


@Route("POST", "/api/workflows/{name}/versions/{number}/restore")
def restore_version(call: Call, name: str, number: str, body: Restoring) -> Document:
    """Make a version the draft, and keep the draft as replaced work. `number` may be the `hash` of replaced work."""
    with changing(call, name, body.hash) as (editable, now):
        editable.restore(now, _stored(editable, number))
        return working_document(call.library(), name)


@Route("GET", "/api/workflows/{name}/diff")
def compare_versions(call: Call, name: str, query: Sides) -> Difference:
    """The files that differ, with both texts."""
    editable = open_workflow(call.library(), name)
    return Difference(files=changed_files(_side(editable, query.from_), _side(editable, query.to)))


def _stored(editable: EditableWorkflow, which: str) -> Files:
    """A version, or replaced work."""
    return editable.snapshots.get(which) or editable.versions.files(which)


def _side(editable: EditableWorkflow, side: str) -> Files:
    if side == "published":
        return editable.read().published or {}
    return editable.read().working if side == "draft" else _stored(editable, side)
