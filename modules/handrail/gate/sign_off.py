"""The gate's step that has a person sign the report off."""

import json

from handrail.base.requests import Ask
from handrail.run.inputs import Answer
from handrail.run.state import Visit
from handrail.stages.context import RunContext
from handrail.stages.done_before import done_ahead
from handrail.tools.tool import CallContext


def sign_off_key(visit: Visit) -> str:
    """Names the request. Each report has its own, so no answer counts for a later one."""
    return f"{visit.at_gate.key}:sign-off"


async def sign_off(context: RunContext, call: CallContext) -> Answer:
    run, visit = context.run, context.visit
    if by := run.approver_in_advance(visit.place):
        return Answer(visit.id, True, by)
    report = visit.at_gate.report
    ending = "end its branch" if visit.scope else "end the run"
    then = f"go on to {run.definition(visit.scope).workflow.stage(report.route).name}" if report.route else ending
    output = f"\n\n{json.dumps(report.output, indent=2, ensure_ascii=False)}" if report.output else ""
    prompt, done = f"Sign off {visit.stage.name} and {then}?", await done_ahead(context)
    ask = Ask(kind="approval", prompt=prompt, detail=report.summary + output, done_before=done)
    answer = await context.person.ask(sign_off_key(visit), ask)
    return Answer(visit.id, bool(answer.approve), answer.by, answer.text)
