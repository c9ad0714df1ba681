"""Runs the checks of finished visits again: kept ones before `done`, and a branch's at its join."""

import asyncio

from handrail.gate.authors import authors_in
from handrail.gate.changed_files import look_for_changes
from handrail.gate.checks import run_check
from handrail.gate.signed_files import look_at_signed_files
from handrail.run import inputs as i
from handrail.run.gate import next_recheck
from handrail.run.rechecks import Recheck, join_checks
from handrail.run.state import Visit, is_within
from handrail.stages.context import RunContext
from handrail.tools.tool import CallContext
from handrail.workflow.kinds import ContainerStage
from handrail.workspace.checkpoints import Checkpoint


async def recheck(context: RunContext, call: CallContext, now: Checkpoint) -> i.VisitInput:
    """In a workspace that is too large for checkpoints, nothing shows that a check still holds, so it runs."""
    run, visit = context.run, context.visit
    due = next_recheck(run, visit)
    assert due is not None
    holds = due.passed_on(run) == now.id
    if not holds and isinstance(visit.stage, ContainerStage):
        holds = not await _concerns_join(context, due, now.id)
    if holds and not now.too_large:
        return i.SkipCheck(visit.id, checkpoint=now.id)
    name = f"check-{due.origin.visit}-{due.number}"
    return await run_check(context, call, due.check, due.in_own_scope(run), name)


async def settle(context: RunContext, approved: str | None = None, signed: str | None = None) -> Checkpoint:
    """For a visit that makes no report: deal with signed files, rechecks and changes, until none is left.

    `approved` is the checkpoint that a person has said yes to, and `signed` what that signs. Returns the files as
    they then are. Raises `MovedOn` if one of them has failed the visit.
    """
    while True:
        now, run, visit = await context.checkpoint(), context.run, context.visit
        if approved not in (None, now.id) and not (visit.attempt and visit.attempt.seen):
            await context.give(i.ReachGate(visit.id, checkpoint=approved))
        approved = None if context.visit.attempt else approved
        if answer := await look_at_signed_files(context, now.id):
            await context.give(answer)
        elif next_recheck(run, visit):
            if not visit.attempt:
                await context.give(i.ReachGate(visit.id))
            await context.give(await recheck(context, _call_of(context), now))
        elif changed := await look_for_changes(context, now.id, signed):
            await context.give(changed)
        else:
            return now


async def pass_join(context: RunContext) -> None:
    now = await settle(context)
    await context.give(i.Leave(context.visit.id, checkpoint=now.id))


def _call_of(context: RunContext) -> CallContext:
    run, visit = context.run, context.visit
    ask = context.person.ask
    key = run.request_key(visit, "gate")
    return CallContext(key, 0, context.access(run, visit), lambda name, what: ask(f"{key}:{name}", what))


async def _concerns_join(context: RunContext, due: Recheck, now: str) -> bool:
    """Whether anyone but its own branch has changed files since the check passed.

    A check that is not kept gives way to a later stage of its branch that has checks, if the branch has changed files
    since. Otherwise a branch could not first prove that a test fails, and then mend it.
    """
    run, holder, passed = context.run, context.visit, due.done.visit
    before, mark, after = passed.scope.partition(f"/{holder.id}.")
    branch = before + mark + after.partition("/")[0]
    changes = await asyncio.to_thread(context.checkpoints.compare, due.passed_on(run) or now, now)
    authors = await authors_in(context, changes)
    changes = [it for it in changes if not authors.is_output(it)]

    def is_later(other: Visit) -> bool:
        return is_within(other.scope, branch) and other.opened_seq > due.done.seq

    def is_sibling(other: Visit) -> bool:
        return mark in other.scope and not is_within(other.scope, branch)

    own = [it for it in changes if authors.has_left(it, is_later)]
    if own and not due.check.keep and any(is_later(it.done.visit) for it in join_checks(run, holder)):
        return False
    return len(own) < len(changes) or any(authors.has_written(it.path, is_sibling) for it in own)
