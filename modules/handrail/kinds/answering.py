"""The tool of an agent that makes one call: its arguments are the stage's output, and calling it is the report."""

from typing import Any

from pydantic import ConfigDict

from handrail.base.text import unmasked
from handrail.gate.gate import pass_through
from handrail.gate.report_tool import submit
from handrail.llm.messages import ToolSpec
from handrail.run import inputs as i
from handrail.run.reports import output_fields
from handrail.run.state import Visit
from handrail.stages.context import RunContext
from handrail.tools.tool import Arguments, CallContext, DeferredOutput, Tool, ToolError
from handrail.workflow.fields import FieldError, FieldSpec, check_values, values_schema

_ROUTE = "next_stage_id"


class _Fields(Arguments):
    """The stage's fields check them."""

    model_config = ConfigDict(extra="allow")


class Answering(Tool[_Fields]):
    name = "give_answer"
    description = "Give your answer."
    arguments = _Fields
    repeatable = True

    def __init__(self, context: RunContext) -> None:
        self._context = context

    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=values_schema(self._fields()))

    async def run(self, arguments: _Fields, context: CallContext) -> DeferredOutput:
        output = self._checked(arguments.model_dump(), self._fields())
        route = output.pop(_ROUTE, None)
        return await submit(self._context, context, self._summary(output), route, output)

    def _fields(self) -> dict[str, FieldSpec]:
        visit = self._context.visit
        fields = output_fields(self._context.run, visit)
        return fields | ({_ROUTE: FieldSpec(enum=visit.stage.exits)} if self._chooses_route() else {})

    def _chooses_route(self) -> bool:
        return len(self._context.visit.stage.exits) > 1

    def _checked(self, given: dict[str, Any], fields: dict[str, FieldSpec]) -> dict[str, Any]:
        try:
            return check_values(fields, given)
        except FieldError as error:
            raise ToolError("bad_output", f"{error} Correct that and call it again.") from error

    def _summary(self, output: dict[str, Any]) -> str:
        match self._context.run.agent(self._context.visit).template:
            case "summarizer":
                return str(output["summary"])
            case "judge":
                verdict = f"{'Passed' if output['passed'] else 'Not passed'}, with a score of {output['score']:g}."
                return " ".join([verdict, *output["reasons"]])
        return f"Extracted {', '.join(output) or 'nothing'}."


class Routing(Answering):
    name = "__set_router_state__"
    description = "Give your decision."

    async def run(self, arguments: _Fields, context: CallContext) -> DeferredOutput:
        run, visit = self._context.run, self._context.visit
        role, fields = run.agent(visit), self._fields()
        output = self._checked(arguments.model_dump(), fields | ({"label": FieldSpec()} if role.labels else {}))
        route, own = output.pop(_ROUTE, None), output.get("label")
        if role.labels and own not in role.labels and not self._was_corrected(visit):
            raise ToolError("bad_label", f"{own!r} is not a label. Choose one of: {', '.join(role.labels)}.")
        output = unmasked(output, self._context.chat.journal.secrets)
        return await pass_through(self._context, context, i.Routing(visit.id, context.key, output, route))

    def _fields(self) -> dict[str, FieldSpec]:
        labels = self._context.run.agent(self._context.visit).labels
        return super()._fields() | ({"label": FieldSpec(enum=tuple(labels))} if labels else {})

    def _chooses_route(self) -> bool:
        return super()._chooses_route() and not self._routes_by_label()

    def _routes_by_label(self) -> bool:
        visit = self._context.visit
        return self._context.run.agent(visit).routes_by_label(visit.stage.exits)

    def _was_corrected(self, visit: Visit) -> bool:
        thread = self._context.chat.threads[visit.thread]
        return any(
            result.error == "bad_label" and call.reply_seq > thread.request_seq for call, result in thread.record
        )
