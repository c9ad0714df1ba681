"""Runs the checks of finished visits again: kept ones before `done`, and a branch's at its join."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from handrail.gate.authors import authors_in
from handrail.gate.changed_files import look_for_changes
from handrail.gate.checks import run_check
from handrail.gate.signed_files import look_at_signed_files
from handrail.run import inputs as i
from handrail.run.gate import next_recheck
from handrail.run.rechecks import Recheck, join_checks
from handrail.run.state import Visit, is_within
from handrail.stages.context import RunContext
from handrail.stages.protection import changed_since_left
from handrail.tools.tool import CallContext
from handrail.workflow.kinds import ContainerStage
from handrail.workspace.checkpoints import Checkpoint


async def recheck(context: RunContext, call: CallContext, now: Checkpoint) -> i.VisitInput:
    """Nothing shows that a check still holds if the workspace is too large, or the agent is a host's, so it runs."""
    run, visit = context.run, context.visit
    due = next_recheck(run, visit)
    assert due is not None
    passed = due.last_pass(run)
    unseen = {writer for seq, writer in context.runs.changes.unseen if seq > passed.seq}
    holds = passed.checkpoint == now.id and not unseen and context.chat_agent.is_recorded
    holds = holds and not due.tests  # Its results are kept by content, which takes the environment in too.
    if not holds and isinstance(visit.stage, ContainerStage):
        holds = not await _concerns_join(context, due, now.id, unseen)
    if holds and not now.too_large:
        return i.SkipCheck(visit.id, checkpoint=now.id)
    if not (problem := await changed_since_left(context, due.done)):
        if due.tests:
            return await run_tests(context, call, now, due)
        name = f"check-{due.origin.visit}-{due.number}"
        result = await run_check(context, call, due.check, due.in_own_scope(run), name)
        # The check runs the agent's code, which could change them as well.
        if not (problem := await changed_since_left(context, due.done)):
            return result
    if isinstance(visit.stage, ContainerStage):
        return i.Failure(visit.id, problem)
    return i.ProtectedChanged(visit.id, problem, checkpoint=now.id)


async def run_tests(
    context: RunContext, call: CallContext, now: Checkpoint, again: Recheck | None = None
) -> i.VisitInput:
    if context.recorded_tests:
        given = context.recorded_tests(context.visit, (again.done.visit if again else context.visit).gated)
        return replace(given, checkpoint=now.id) if isinstance(given, i.GateInput) else given
    from handrail.gate.tests import judge_tests  # The runners take a while to load.

    return await judge_tests(context, call, now, again)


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


async def _concerns_join(context: RunContext, due: Recheck, now: str, unseen: Collection[str | None]) -> bool:
    """Whether anyone but its own branch has changed files since the check passed.

    It is also enough that any visits, the `unseen`, may have written what no checkpoint holds.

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
    has_gone_on = own or any(done.visit.id in unseen and is_later(done.visit) for done in run.history)
    if has_gone_on and not due.is_kept and any(is_later(it.done.visit) for it in join_checks(run, holder)):
        return False
    if unseen:
        return True
    return len(own) < len(changes) or any(authors.has_written(it.path, is_sibling) for it in own)
