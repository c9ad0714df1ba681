"""The tool of an agent that makes one call: its arguments are the stage's output, and calling it is the report."""

from contextlib import suppress
from typing import Any

from pydantic import ConfigDict

from handrail.base.events import Fact
from handrail.chat.calls import failure
from handrail.gate.report_tool import submit
from handrail.llm.messages import ToolSpec
from handrail.run import rules
from handrail.run.advance import case_taken
from handrail.run.events import Report, Routed
from handrail.run.moves import Moves
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext
from handrail.tools.tool import Arguments, CallContext, DeferredOutput, Tool, ToolError, ToolOutput
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.fields import FieldError, FieldSpec, check_values, values_schema
from handrail.workflow.kinds import SwitchStage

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
        fields = rules.output_fields(self._context.run, visit)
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
        unknown = bool(role.labels) and own not in role.labels
        if unknown and not self._was_corrected(visit):
            raise ToolError("bad_label", f"{own!r} is not a label. Choose one of: {', '.join(role.labels)}.")
        low = unknown or output["confidence"] < role.min_confidence
        if low and role.label_when_unsure:
            output["label"] = role.label_when_unsure
        elif low and (role.on_low_confidence != "passthrough" or (unknown and self._routes_by_label())):
            why = f"{own!r} is not one of its labels" if unknown else f"its confidence was {output['confidence']:g}"
            return self._give_up(f"The router could not decide: {why}. {output['reason']}", output)
        label = output.get("label")

        def noted(run: Run, visit: Visit, report: Report) -> list[Fact]:
            return [_routed(run, visit, output, _leads_to(run, visit, report), own if own != label else None)]

        summary = f"{label}: {output['reason']}" if label else output["reason"] or "Decided."
        return await submit(
            self._context, context, summary, label if self._routes_by_label() else route, output, notes=noted
        )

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

    def _give_up(self, detail: str, output: dict[str, Any]) -> DeferredOutput:
        def decide() -> ToolOutput:
            run, visit = self._context.run, self._context.visit
            failed = Moves(run).add(_routed(run, visit, output, None, None)).fail(visit, detail)
            return failure(ToolError("low_confidence", detail), *failed.facts)

        return decide


def _routed(run: Run, visit: Visit, output: dict[str, Any], route: str | None, own: str | None) -> Routed:
    label, confidence, reason = output.get("label"), output["confidence"], output["reason"]
    return Routed(**run.where(visit), label=label, confidence=confidence, reason=reason, route=route, chosen=own)


def _leads_to(run: Run, visit: Visit, report: Report) -> str | None:
    """Where a switch follows, what matters is where that will go."""
    after = Moves(run).leave(visit, report).run
    following = next((it for it in after.active.values() if it.scope == visit.scope), None)
    if following and following.ready and isinstance(stage := following.stage, SwitchStage):
        with suppress(ExpressionError):
            case = case_taken(after, following, stage)
            return case.to if case else stage.default
    return report.route
