"""A `human` stage: a person sees its data, and approves it or fills in a form."""

from handrail.base.errors import HandrailError
from handrail.base.events import Fact
from handrail.base.requests import Answer, Ask
from handrail.run.moves import Moves
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext
from handrail.workflow.fields import check_values, written
from handrail.workflow.hints import listing
from handrail.workflow.kinds import HumanStage


async def do_human(context: RunContext, stage: HumanStage) -> None:
    run, visit = context.run, context.visit
    if by := run.approver_in_advance(visit.place):
        answer = Answer(approve=True, by=by, fields=check_values(stage.form, {}))
        others: tuple[str, ...] = ()
    else:
        ask = Ask(
            kind="form" if stage.form else "approval",
            prompt=stage.prompt or f"{'Fill in' if stage.form else 'Approve'} {stage.name}{'.' if stage.form else '?'}",
            values=dict(visit.values),
            fields=written(stage.form),
            approvers=_approvers(stage, context.owner),
            barred=context.owner if needs_others(stage) and not stage.allow_self else None,
            quorum=stage.quorum,
        )
        key, requests = f"{run.id}:{visit.id}:{visit.tries}:human", context.person.requests
        if ask.approvers is not None and key not in requests.ids:
            await _check_answerable(context, ask)
        answer = await context.person.ask(key, ask)
        others = requests.all[requests.ids[key]].approved_by
    await context.decide(lambda run, visit: _settle(run, visit, stage, answer, others))


def needs_others(stage: HumanStage) -> bool:
    """Whether, on a multi-user server, the starter can't pass it alone. A form that names nobody is theirs to fill."""
    return bool(stage.approvers) or stage.quorum > 1 or not (stage.allow_self or stage.form)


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


def _approvers(stage: HumanStage, owner: str | None) -> tuple[str, ...] | None:
    if owner is None or not needs_others(stage):
        return None
    return (*stage.approvers, owner) if stage.approvers and stage.allow_self else stage.approvers


def _settle(run: Run, visit: Visit, stage: HumanStage, answer: Answer, others: tuple[str, ...]) -> list[Fact]:
    if not answer.approve:
        reason = answer.with_text(f"Refused by {answer.by}")
        return Moves(run).send_back(visit, "person", reason, stage.reject_to).facts
    summary = f"{'Filled in' if stage.form else 'Approved'} by {', '.join([*others, answer.by])}"
    return Moves(run).done(visit, answer.with_text(summary), answer.fields).facts
