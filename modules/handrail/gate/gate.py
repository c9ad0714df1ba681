"""Takes a report through the gate: does the step that the rules ask for, and gives them its result.

Each result is logged as it comes. So when the same report is taken up again, after a crash or a sign-off, what it has
passed is not repeated. The input that ends the passage is committed together with the result of the agent's call.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ConfigDict, Field

from handrail.base.events import Fact
from handrail.base.text import unmasked
from handrail.chat.calls import failure
from handrail.chat.events import MessageAdded
from handrail.gate.changed_files import look_for_changes
from handrail.gate.checks import next_check
from handrail.gate.rechecks import recheck, run_tests
from handrail.gate.review import review
from handrail.gate.sign_off import sign_off, sign_off_key
from handrail.gate.signed_files import look_at_signed_files, way_back
from handrail.llm.messages import ToolSpec, UserMessage
from handrail.run import events as e
from handrail.run import gate
from handrail.run import inputs as i
from handrail.run.decide import decide
from handrail.run.fold import preview
from handrail.run.state import Visit
from handrail.stages.brief import brief, mark_of, output_schema
from handrail.stages.context import RunContext
from handrail.stages.protection import look_at_protected_files
from handrail.tools.tool import Access, Arguments, CallContext, DeferredOutput, Tool, ToolError, ToolOutput, unquoted
from handrail.workspace.checkpoints import Checkpoint

_NOT_YOUR_STAGE = "Handrail is doing the current stages itself, so there is nothing to report."

WORK: dict[gate.Step, Callable[[RunContext, CallContext, Checkpoint], Awaitable[i.Input]]] = {
    gate.CHECKS: next_check,
    gate.TESTS: run_tests,
    gate.KEPT_CHECKS: recheck,
    gate.FINAL_REVIEW: partial(review, final=True),
    gate.REVIEW: review,
    gate.SIGN_OFF: sign_off,
}


class ReportArguments(Arguments):
    # A stage may be called 2, and a model may well send that as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    summary: str = Field(description="What you did, and the evidence that it is right.")
    next_stage_id: str | None = Field(None, description="The route, if there are several.")
    stage_id: str | None = None
    output: dict[str, Any] | None = Field(None, description="If the brief asks for one.")
    blocked: bool | None = Field(None, description="If you can't meet the goal. Say why in summary.")


class ReportTool(Tool[ReportArguments]):
    name = "report_workflow_stage"
    description = "Report the current stage. Returns the next brief, or what to put right."
    arguments = ReportArguments
    repeatable = True

    def __init__(self, context: RunContext) -> None:
        self._context = context

    async def run(self, arguments: ReportArguments, context: CallContext) -> DeferredOutput:
        if self._context.runs.live is None:
            raise ToolError("no_run", "No workflow is running, so there is nothing to report.")
        if (visit := self._context.current) is None:
            raise ToolError("not_your_stage", _NOT_YOUR_STAGE)
        if arguments.blocked:
            return partial(_blocked, self._context.at(visit), arguments.summary)
        secrets = self._context.chat.journal.secrets
        values = unmasked(unquoted(arguments.output or {}, output_schema(self._context.run, visit) or {}), secrets)
        report = i.Report(visit.id, context.key, arguments.summary, arguments.next_stage_id, values, arguments.stage_id)
        return await pass_through(self._context.at(visit), context, report)

    def narrow(self, access: Access) -> ToolSpec | None:
        if (visit := self._context.current) is None:
            return None
        stage = visit.gated
        properties: dict[str, Any] = {"summary": {"type": "string", "minLength": 1}}
        if len(stage.next) > 1:
            properties["next_stage_id"] = {"enum": list(stage.exits)}
        if schema := output_schema(self._context.run, visit):
            properties["output"] = schema
        blocked = {"blocked": {"const": True}, "summary": properties["summary"]}
        forms = [{"type": "object", "properties": it, "required": list(it)} for it in (properties, blocked)]
        parameters = {"type": "object", "properties": properties | blocked, "required": ["summary"], "anyOf": forms}
        return ToolSpec(name=self.name, description="Finish the stage, once its goal is met.", parameters=parameters)


async def pass_through(context: RunContext, call: CallContext, report: i.Report | i.Routing) -> DeferredOutput:
    """`context` is focused on the visit that reports."""
    is_taken_up = (attempt := context.visit.attempt) and attempt.key == report.key
    given = await _next_input(context, call) if is_taken_up else report
    while _stays_at_gate(context, given):
        await context.give(given)
        given = await _next_input(context, call)
    advice = await way_back(context, given) if isinstance(given, i.ChangeAnswer) else ""
    return partial(_output, context, given, advice)


async def _next_input(context: RunContext, call: CallContext) -> i.Input:
    run, visit = context.run, context.visit
    if not (visit.stage.gates or run.has_looked or gate.next_step(run, visit) or visit.at_gate.seen):
        return i.Leave(visit.id)  # Nothing has judged any file, so a checkpoint would prove nothing.
    # A check runs the agent's code, which could change protected and signed files as well as the agent could.
    changed, now = await look_at_protected_files(context), await context.checkpoint()
    if changed:
        return replace(changed, checkpoint=now.id)
    visit = context.visit
    step = gate.next_step(context.run, visit)
    # A person's answer is logged first, so that what they wrote is not lost if the files have changed since.
    is_asked = step is gate.SIGN_OFF and sign_off_key(visit) in context.person.requests.ids
    if not is_asked and (answer := await look_at_signed_files(context, now.id)):
        return answer
    # The checks are looked at as one, so that several which write files cause one more round between them.
    is_checking = step in (gate.CHECKS, gate.KEPT_CHECKS)
    if not (is_asked or is_checking) and (differ := await look_for_changes(context, now.id, visit.at_gate.signed)):
        return differ
    if step is None:
        return i.Leave(visit.id, checkpoint=now.id)
    return await WORK[step](context, call, now)


def _stays_at_gate(context: RunContext, given: i.Input) -> bool:
    if isinstance(given, i.Report | i.Leave):
        return isinstance(given, i.Report)
    run, visit = context.run, context.visit
    after = preview(run, decide(run, given)).active.get(visit.id)
    return bool(after and after.attempt)


def _output(context: RunContext, given: i.Input, advice: str) -> ToolOutput:
    run, visit = context.run, context.visit
    facts = decide(run, given)
    if isinstance(given, i.Leave):
        return _accepted(context, visit, facts)
    refused = next((it for it in facts if isinstance(it, e.ReportRefused)), None)
    if isinstance(given, i.Failure | i.Stop | i.FilesDiffer) and not refused:
        code = "budget" if isinstance(given, i.Stop) else "gate_unavailable"
        ends = (it.detail for it in facts if isinstance(it, e.StageErrored | e.RunEnded))
        detail = next(ends) if isinstance(given, i.FilesDiffer) else given.detail
        return failure(ToolError(code, f"{detail} Report again when the run is resumed.", retry=True), *facts)
    if refused:
        feedback = f"{refused.feedback}\n{advice}" if advice else refused.feedback
        others = next((it.names for it in reversed(visit.voided) if it.cause == "other"), None)
        text = context.chat.prompts.render(
            "refusal", by=refused.by, feedback=feedback, stage=visit.stage, others=others
        )
        return ToolOutput(text, error=f"refused_by_{refused.by}", facts=tuple(facts))
    undecided = next(it for it in facts if isinstance(it, e.StageErrored))
    return failure(ToolError("low_confidence", undecided.detail), *facts)


def _blocked(context: RunContext, reason: str) -> ToolOutput:
    facts = decide(context.run, i.BlockedReport(context.visit.id, reason))
    if not context.visit.is_chat:
        return ToolOutput("The run has stopped, and the user has your reason.", facts=tuple(facts))
    after = preview(context.run, facts)
    return ToolOutput(brief(context, after), facts=tuple(facts), mark=mark_of(after))


def _accepted(context: RunContext, visit: Visit, facts: list[Fact]) -> ToolOutput:
    answer = context.person.requests.answer_to(sign_off_key(visit))
    text = "Accepted." + (f" The user signed it off with this note:\n{answer.text}" if answer and answer.text else "")
    if not visit.is_chat:
        return ToolOutput(text, facts=(*facts, *_shared_with_chat(context, visit)))
    after = preview(context.run, facts)
    return ToolOutput(f"{text}\n\n{brief(context, after)}", facts=tuple(facts), mark=mark_of(after))


def _shared_with_chat(context: RunContext, visit: Visit) -> list[Fact]:
    """With `isolate_messages: false`, the agent's answer joins the chat."""
    stage = visit.stage
    if not visit.gated.shares_chat:
        return []
    name, answer = stage.named_agent or stage.name, visit.at_gate.report.summary
    text = context.chat.prompts.render("agent-answer", agent=name, answer=answer)
    return [MessageAdded(message=UserMessage(text=text, origin="handrail", mark="answer"), typed=answer, speaker=name)]
