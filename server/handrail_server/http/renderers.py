"""The renderers that a workflow ships, from the folders that a run pinned. They are sent as text, never as scripts."""

import asyncio

from pydantic import Field

from handrail.base.errors import NotFoundError
from handrail.base.values import Value
from handrail.run.state import Run
from handrail.workflow.files import read_text
from handrail.workflow.hints import code
from handrail.workflow.problems import Unreadable
from handrail.workflow.stages import renderer_file
from handrail_server.http.routing import Call, Query, Route


class Which(Query):
    stage: str = ""
    workflow: str = Field("", description="The called workflow that has the stage; the run's own if left out")
    visit: str | None = Field(None, description="A finished visit, in place of `stage` and `workflow`")


class RenderedStages(Value):
    stages: list[str] = Field(description="Their ids, in the run's own workflow or in one that it calls")


class Renderer(Value):
    name: str
    source: str


class StageRenderer(Value):
    renderer: Renderer | None


@Route("GET", "/api/runs/{run_id}/renderers", cost=0.2, client_only=True)
async def list_rendered_stages(call: Call, run: Run) -> RenderedStages:
    """The stages that have a renderer. For one run, the answer never changes."""
    return RenderedStages(stages=sorted({stage.id for stage in run.start.every_stage() if stage.renderer}))


@Route("GET", "/api/runs/{run_id}/renderer", cost=0.2, client_only=True)
async def get_renderer(call: Call, run: Run, query: Which) -> StageRenderer:
    """A stage's renderer as it was when the run began, or null if it has none."""
    called, stage_id = query.workflow, query.stage
    if query.visit is not None:
        visit = next((done.visit for done in run.history if done.visit.id == query.visit), None)
        if visit is None:
            raise NotFoundError(f"The run has no finished visit {code(query.visit)}.")
        called, stage_id = visit.workflow, visit.stage.id
    definition = run.start if called in ("", run.workflow.name) else run.start.workflows.get(called)
    if definition is None:
        raise NotFoundError(f"The run calls no workflow {code(called)}.")
    name = next((stage.renderer for stage in definition.workflow.stages if stage.id == stage_id), None)
    if name is None:
        return StageRenderer(renderer=None)
    path = call.pins / definition.hash / renderer_file(name)
    try:
        return StageRenderer(renderer=Renderer(name=name, source=await asyncio.to_thread(read_text, path)))
    except Unreadable:
        raise NotFoundError(f"The run's copy of {code(renderer_file(name))} is gone or damaged.") from None
