"""The path that a run took, and dry runs."""

import asyncio
from typing import Annotated, Any

from aiohttp import web
from pydantic import Field

from handrail.base.values import Value
from handrail.run.dry import MAX_STEPS
from handrail.run.path import RunPath, path_of
from handrail.run.stand_in import DryAnswer, DryNeed
from handrail.run.state import Run
from handrail.runtime.activation import check_shown, start_dry
from handrail_server.http.documents import shown_copy
from handrail_server.http.routing import Body, Call, Route, as_json, unchanged
from handrail_server.serving.views import View

WithWorkflow = Annotated[bool, Field(description="false leaves out the definition, which never changes within a run")]


class TakenPath(Value):
    path: RunPath
    workflow: dict[str, Any] | None = Field(description="The definition that the run is pinned to, in its long form")


class NewDryRun(Body):
    name: str
    hash: str | None = Field(None, description="The workflow's, as it was shown. 409 if it has changed")
    task: str | None = None
    inputs: dict[str, Any] | None = Field(None, description="Text is converted to each field's type")
    answers: list[DryAnswer] = Field([], max_length=MAX_STEPS, description="All of them so far, in order")


class DryPath(Value):
    path: RunPath
    needs: list[DryNeed] = Field(description="Any one of them may be answered next")
    answered: int = Field(description="How many of the answers were taken. The rest no longer fit the workflow")


@Route("GET", "/api/runs/{run_id}/path", returns=TakenPath, cost=0.2, client_only=True)
async def get_path(call: Call, view: View, run: Run, workflow: WithWorkflow = True) -> web.Response:
    """The stages and routes that the run took, and its latest visits in full. With its ETag, no change is a 304."""
    tag = f'"{run.id}-{view.run_ends.get(run.id, view.summary.seq)}-{workflow:d}"'
    if call.has_tag(tag):
        return unchanged(tag)

    def describe() -> bytes:
        # The definition as logged. The pinned folder could have been changed or removed since.
        logged = run.workflow.model_dump(mode="json", by_alias=True, exclude_defaults=True) if workflow else None
        return TakenPath(path=path_of(run), workflow=logged).model_dump_json().encode()

    return as_json(await asyncio.to_thread(describe), headers={"ETag": tag})


@Route("POST", "/api/workflow/dry-run", client_only=True)
def dry_run(call: Call, body: NewDryRun) -> DryPath:
    """Play the workflow's draft with these answers in place of models, commands, tools and people. Nothing is kept."""
    library = call.library()
    editable, shown = shown_copy(library, body.name, body.hash)
    editable.load().require()
    dry = start_dry(library, editable.working, body.task or "", body.inputs or {}, call.user.name)
    check_shown(dry.run.start, shown)
    answered = dry.replay(body.answers)
    needs = dry.needs()
    return DryPath(path=path_of(dry.run, [need.visit for need in needs]), needs=needs, answered=answered)
