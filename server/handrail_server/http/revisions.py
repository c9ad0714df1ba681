"""Making a revision of a run: by amending its workflow, or by feedback on a finished stage."""

from aiohttp import web
from pydantic import Field

from handrail.authoring.amending.edits import MAX_EDITS, Edit
from handrail.base.errors import UsageError
from handrail.run.feedback import Rework
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import Amend, GiveFeedback
from handrail.runtime.revisions import preview_feedback, revision_for
from handrail_server.http.documents import MAX_EDIT_BYTES
from handrail_server.http.responses import as_json
from handrail_server.http.routing import Body, Call, Routes

routes = Routes()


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


@routes("POST", "/api/workflow/amend", returns=Snapshot, max_body=MAX_EDIT_BYTES)
async def amend_workflow(call: Call, body: Amendment) -> web.Response:
    """Go on under an edited definition, as a revision. 202 while it waits for a stage; a refusal is then a notice."""
    view = await call.view(body.conversation_id)
    edits = tuple(edit.model_dump(mode="json") for edit in body.edits or ())
    command = Amend(source=body.source, edits=edits, hash=body.hash, user=call.user.name)
    done = await call.service.submit(view, command, wait=3)
    return as_json(view.snapshot(), 200 if done else 202)


@routes("POST", "/api/runs/{run_id}/feedback", returns=Revised)
async def give_feedback(call: Call, run_id: str, body: NewFeedback) -> web.Response:
    """Redo a stage and what follows from it, as a revision. The same feedback again gives the same revision.

    202 while it waits for stages at work; a refusal is then a notice. 409 if the conversation has a later run.
    """
    view, _ = await call.run(run_id)
    if body.stage and body.visit:
        raise UsageError("Give `stage` or `visit`, not both.")
    said = body.model_dump(include={"text", "passage", "repeat_effects"})
    command = GiveFeedback(on=run_id, stage=body.visit or body.stage, user=call.user.name, **said)
    rework, runs = preview_feedback(view.summary.runs, command), view.summary.runs
    if body.dry_run:
        await call.handrail.check_feedback(view.id, command)
    elif not revision_for(runs, command):
        rework.check_confirmed(body.repeat_effects)
        await call.service.submit(view, command, wait=3)
    made = None if body.dry_run else revision_for(runs, command)
    revised = Revised(**dict(rework), run_id=made.id if made else None)
    return as_json(revised, 200 if made or body.dry_run else 202)
