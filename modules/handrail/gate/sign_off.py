"""The gate's step that has a person sign the report off."""

import json

from handrail.base.requests import Ask
from handrail.gate.shown_files import about_files
from handrail.gate.signed_files import files_to_sign
from handrail.run.inputs import Answer
from handrail.run.state import Visit
from handrail.run.work import with_earlier_tries
from handrail.stages.context import RunContext
from handrail.stages.done_before import done_ahead
from handrail.tools.tool import CallContext
from handrail.workspace.checkpoints import Checkpoint


def sign_off_key(visit: Visit) -> str:
    """Names the request. No answer counts for a later report, or once a change of files has voided it."""
    return visit.for_these_files(f"{visit.at_gate.key}:sign-off")


async def sign_off(context: RunContext, call: CallContext, now: Checkpoint) -> Answer:
    run, visit, requests = context.run, context.visit, context.person.requests
    if by := run.approver_in_advance(visit.place):
        return Answer(visit.id, True, by, shown=now.id, signed=await files_to_sign(context, now.id))
    if (answer := requests.answer_to(key := sign_off_key(visit))) is None:
        answer = await context.person.ask(key, await _request(context, now))
    shown = requests.checkpoint_of(key)
    signed = await files_to_sign(context, shown) if answer.approve else None
    return Answer(visit.id, bool(answer.approve), answer.by, answer.text, shown=shown, signed=signed)


async def _request(context: RunContext, now: Checkpoint) -> Ask:
    run, visit = context.run, context.visit
    report = visit.at_gate.report
    ending = "end its branch" if visit.scope else "end the run"
    then = f"go on to {run.definition(visit.scope).workflow.stage(report.route).name}" if report.route else ending
    output = f"\n\n{json.dumps(report.output, indent=2, ensure_ascii=False)}" if report.output else ""
    prompt, done = f"Sign off {visit.stage.name} and {then}?", await done_ahead(context)
    ask = Ask(kind="approval", prompt=prompt, detail=report.summary + output, done_before=done)
    return await about_files(context, ask, [it for it, _ in with_earlier_tries(run, [visit])], now)
