"""`report_workflow_stage`: the only way out of a stage."""

from typing import Any

from pydantic import ConfigDict, Field

from handrail.base.text import unmasked
from handrail.gate.gate import pass_through
from handrail.llm.messages import ToolSpec
from handrail.run.inputs import Report
from handrail.stages.brief import output_schema
from handrail.stages.context import RunContext
from handrail.tools.json_arguments import unquoted
from handrail.tools.tool import Access, Arguments, CallContext, DeferredOutput, Tool, ToolError


class _Report(Arguments):
    # A stage may be called 2, and a model may well send that as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    summary: str = Field(description="What you did, and the evidence that it is right.")
    next_stage_id: str | None = Field(None, description="The route to take, if there are several.")
    stage_id: str | None = Field(None, description="The stage that you are reporting.")
    output: dict[str, Any] | None = Field(None, description="The fields that the brief asks for, if any.")


class ReportTool(Tool[_Report]):
    name = "report_workflow_stage"
    description = "Report that the current stage's goal is met. Returns the next stage's brief, or what to put right."
    arguments = _Report
    repeatable = True

    def __init__(self, context: RunContext) -> None:
        self._context = context

    async def run(self, arguments: _Report, context: CallContext) -> DeferredOutput:
        route, output = arguments.next_stage_id, arguments.output or {}
        return await submit(self._context, context, arguments.summary, route, output, stage_id=arguments.stage_id)

    def narrow(self, access: Access) -> ToolSpec | None:
        if (visit := self._context.current) is None:
            return None
        stage = visit.gated
        properties: dict[str, Any] = {"summary": {"type": "string", "minLength": 1}}
        if len(stage.next) > 1:
            properties["next_stage_id"] = {"enum": list(stage.exits)}
        if schema := output_schema(self._context.run, visit):
            properties["output"] = schema
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        return ToolSpec(name=self.name, description="Finish the stage, once its goal is met.", parameters=parameters)


async def submit(
    context: RunContext,
    call: CallContext,
    summary: str,
    route: str | None,
    output: dict[str, Any],
    *,
    stage_id: str | None = None,
) -> DeferredOutput:
    """Take a report to the gate, or on through it."""
    if context.runs.live is None:
        raise ToolError("no_run", "No workflow is running, so there is nothing to report.")
    if (visit := context.current) is None:
        raise ToolError("not_your_stage", "Handrail is doing the current stages itself, so there is nothing to report.")
    values = unmasked(unquoted(output, output_schema(context.run, visit) or {}), context.chat.journal.secrets)
    return await pass_through(context.at(visit), call, Report(visit.id, call.key, summary, route, values, stage_id))
