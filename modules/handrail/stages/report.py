"""`report_workflow_stage`: the only way out of a stage."""

from typing import Any

from pydantic import ConfigDict, Field

from handrail.llm.messages import ToolSpec
from handrail.run import rules
from handrail.stages.context import RunContext
from handrail.stages.gate import Gate
from handrail.tools.tool import Access, Arguments, CallContext, Decision, Tool, ToolError
from handrail.workflow.fields import values_schema


class _Report(Arguments):
    # A stage may be called 2, and a model may well send that as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    summary: str = Field(description="What you did, and the evidence that it is right.")
    next_stage_id: str | None = Field(None, description="The route to take, if there are several.")
    stage_id: str | None = Field(None, description="The stage that you are reporting.")
    output: dict[str, Any] | None = Field(None, description="The fields that the brief asks for, if any.")


class ReportStage(Tool[_Report]):
    name = "report_workflow_stage"
    description = "Report that the current stage's goal is met. Returns the next stage's brief, or what to put right."
    arguments = _Report
    repeatable = True

    def __init__(self, context: RunContext) -> None:
        self._context = context

    async def run(self, arguments: _Report, context: CallContext) -> Decision:
        run = self._context.runs.live
        if run is None:
            raise ToolError("no_run", "No workflow is running, so there is nothing to report.")
        if run.visit.attempt is None or run.visit.attempt.key != context.key:
            await self._context.chat.journal.decide(
                lambda: rules.receive_report(
                    self._context.run,
                    context.key,
                    arguments.summary,
                    arguments.next_stage_id,
                    arguments.stage_id,
                    arguments.output or {},
                )
            )
        return await Gate(self._context, context).pass_through()

    def narrow(self, access: Access) -> ToolSpec | None:
        run = self._context.runs.live
        if run is None:
            return None
        stage = run.visit.stage
        properties: dict[str, Any] = {"summary": {"type": "string", "minLength": 1}}
        if len(stage.next) > 1:
            properties["next_stage_id"] = {"enum": [route.to for route in stage.next]}
        if stage.output:
            properties["output"] = values_schema(stage.output)
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        return ToolSpec(name=self.name, description="Finish the stage, once its goal is met.", parameters=parameters)
