"""Feedback on a run's finished stage."""

from aiohttp import web
from pydantic import Field

from handrail.base.errors import UsageError
from handrail.run.feedback import Rework
from handrail.runtime.commands import GiveFeedback
from handrail.runtime.feedback import preview_feedback, revision_for
from handrail_server.http.responses import as_json
from handrail_server.http.routing import Body, Call, Routes
from handrail_server.serving.runs import view_of_run

routes = Routes()


class NewFeedback(Body):
    text: str
    stage: str | None = Field(None, description="Its latest visit is meant. With no stage or visit, the report")
    visit: str | None = None
    passage: str | None = Field(None, description="The words that the feedback is about")
    dry_run: bool = Field(False, description="Only tell what would be redone, or refuse as the feedback would be")
    repeat_effects: bool = Field(False, description="Confirms that stages which are not idempotent may run again")


class Revised(Rework):
    run_id: str | None = Field(description="The revision. Null in a dry run, and while it waits for stages at work")


@routes("POST", "/api/runs/{run_id}/feedback", returns=Revised)
async def give_feedback(call: Call, body: NewFeedback) -> web.Response:
    """Redo a stage and what follows from it, as a revision. The same feedback again gives the same revision.

    202 while it waits for stages at work; a refusal is then a notice. 409 if the conversation has a later run.
    """
    name = call.request.match_info["run_id"]
    view = await view_of_run(call.service, name, call.user.owner)
    if body.stage and body.visit:
        raise UsageError("Give `stage` or `visit`, not both.")
    said = body.model_dump(include={"text", "passage", "repeat_effects"})
    command = GiveFeedback(on=name, stage=body.visit or body.stage, user=call.user.name, **said)
    rework, runs = preview_feedback(view.summary.runs, command), view.summary.runs
    if body.dry_run:
        await call.service.handrail.check_feedback(view.id, command)
    elif not revision_for(runs, command):
        rework.check_confirmed(body.repeat_effects)
        await call.service.submit(view, command, wait=3)
    made = None if body.dry_run else revision_for(runs, command)
    revised = Revised(**dict(rework), run_id=made.id if made else None)
    return as_json(revised, 200 if made or body.dry_run else 202)
