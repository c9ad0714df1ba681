"""A `human` stage: a person sees its data, and approves it or fills in a form."""

from dataclasses import replace
from typing import Any

from handrail.base.errors import HandrailError
from handrail.base.requests import Ask, Requests
from handrail.gate.rechecks import settle
from handrail.gate.shown_files import about_files
from handrail.gate.signed_files import files_to_sign, hold_to_signatures
from handrail.run import inputs as i
from handrail.run.edits import editable_values
from handrail.run.state import Finished, Run, Visit
from handrail.run.work import every_visit
from handrail.stages.approvers import who_may_answer
from handrail.stages.context import RunContext
from handrail.stages.done_before import done_ahead
from handrail.workflow.fields import check_values, written
from handrail.workflow.hints import listing
from handrail.workflow.kinds import HumanStage


async def do(context: RunContext, stage: HumanStage) -> None:
    """An approval is asked for again if the files have changed since the person was shown them. A form is not."""
    while True:
        if (answer := answer_given(context.run, context.visit, context.person.requests)) is None:
            async with context.asking:
                await _ask(context, stage)
            continue
        if not answer.approve:
            return await context.give(answer)
        visit = context.visit
        signed = None if stage.form else await files_to_sign(context, answer.shown or (await context.checkpoint()).id)
        now = await settle(context, answer.shown, signed)
        if context.visit.voided == visit.voided:
            return await context.give(replace(answer, checkpoint=now.id, signed=signed))


async def _ask(context: RunContext, stage: HumanStage) -> None:
    await hold_to_signatures(context)
    run, visit = context.run, context.visit
    who, key = who_may_answer(context, stage), _key(run, visit)
    ask = Ask(
        kind="form" if stage.form else "approval",
        prompt=stage.prompt or f"{'Fill in' if stage.form else 'Approve'} {stage.name}{'.' if stage.form else '?'}",
        values=dict(visit.values),
        fields=written(stage.form | editable_values(stage, visit.values)),
        prefill=_earlier_answer(context, stage),
        done_before=await done_ahead(context, for_approvers=bool(who)),
        **{"quorum": stage.quorum} | who,
    )
    if not stage.form:
        ask = await about_files(context, ask, every_visit(run), await context.checkpoint())
    if who and key not in context.person.requests.ids:
        await _check_answerable(context, ask)
    await context.person.ask(key, ask)


def answer_given(run: Run, visit: Visit, requests: Requests) -> i.Answer | None:
    """The answer that was given to this try at the visit, or in advance. None if there is none yet."""
    assert isinstance(visit.stage, HumanStage)
    if by := run.approver_in_advance(visit.place):
        return i.Answer(visit.id, True, by, fields=check_values(visit.stage.form, {}))
    if (answer := requests.answer_to(key := _key(run, visit))) is None:
        return None
    asked = requests.all[requests.ids[key]]
    return i.Answer(
        visit.id, bool(answer.approve), answer.by, answer.text, answer.fields, asked.approved_by, asked.checkpoint
    )


def _key(run: Run, visit: Visit) -> str:
    return visit.for_these_files(run.request_key(visit, "human"))


def _earlier_answer(context: RunContext, stage: HumanStage) -> dict[str, Any]:
    """The form as it was filled in before feedback undid it: the latest about the same data, else the latest."""
    run, visit = context.run, context.visit
    undone = {it.id for it in run.undone if (it.track, it.item) == (visit.track, visit.item)}
    answers: list[Finished] = []
    while undone and run.start.parent:
        run = context.runs.all[run.start.parent]
        answers += [done for done in reversed(run.history) if done.visit.id in undone and done.status == "done"]
    nearest = max(answers, key=lambda done: done.visit.values == visit.values, default=None)
    return {name: it for name, it in nearest.report.output.items() if name in stage.form} if nearest else {}


async def _check_answerable(context: RunContext, ask: Ask) -> None:
    """A request that too few can approve would wait for ever, with no sign of why."""
    users = {name.casefold() for name in await context.store.users.added()}
    named = {name.casefold() for name in ask.approvers or ()} or users
    barred = {ask.barred.casefold()} & named if ask.barred else set()
    if (able := len((named & users) - barred)) >= ask.quorum:
        return
    causes = [f"It needs {ask.quorum} to approve, and {able} can."]
    if unknown := sorted(named - users):
        causes.append(f"This server has no user {listing(unknown, 'or')}.")
    if barred:
        causes.append(f"{ask.barred} started the run, and the stage has no `allow_self`.")
    raise HandrailError(f"{' '.join(causes)} Have users added and resume, or change the stage and restart.")
