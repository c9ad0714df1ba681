"""What a server refuses at once: a command that does not fit its conversation, and one beyond a user's quotas."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from handrail.base.errors import TooManyError
from handrail.base.text import counted
from handrail.run.conflicts import check_unmoved
from handrail.run.halts import holds_chat
from handrail.runtime import commands as c
from handrail.runtime.changes import preview_undo
from handrail.runtime.handrail import Handrail
from handrail.runtime.preconditions import (
    address,
    check_message,
    check_plannable,
    check_takes_messages,
    check_task_taken,
)
from handrail.runtime.quota import DailyQuota
from handrail_server.serving.views import View

MAX_QUEUED = 20

_STARTS_NOTHING = (c.Show, c.EditPlan, c.Undo)
_DECISIONS = (c.Respond, c.Pass)
"""A person's word is taken even when the day's cost is spent, since a request may time out before the next day."""


class Admission:
    def __init__(self, handrail: Handrail, at_work: Callable[[str], Awaitable[list[str]]]) -> None:
        self._settings, self._store, self._models = handrail.settings, handrail.store, handrail.models
        self._at_work = at_work
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def check(self, view: View, command: c.Command) -> c.Command:
        """Refuse now what can be, since the sender of a queued command would not hear of it. Returns what to submit."""
        summary = view.summary
        match command:
            case c.Say():
                check_takes_messages(summary)
                check_message(command, self._models.get())
            case c.Activate():
                check_task_taken(summary, command)
                check_message(command, self._models.get())
            case c.Plan() | c.Replan():
                check_plannable(summary, command, self._models.get())
            case c.Retry():
                # Queued without a number, it would be about whichever turn ends next.
                return command.model_copy(update={"seq": summary.exchange.to_retry(command.seq).seq})
            case c.Tell():
                await view.catch_up()
                if not view.inbox:
                    address(summary, command)
            case c.Undo() if view.busy:
                await view.catch_up()
                await preview_undo(summary, command, or_refuse=True)
            case c.Control():
                await refuse_if_moved(view, command)
        return command

    @asynccontextmanager
    async def admitting(self, view: View, command: c.Command) -> AsyncIterator[None]:
        """Raises `TooManyError`. Store the command within this, so that the user's next one is counted after it."""
        owner = view.summary.owner
        if isinstance(command, c.Interrupt | c.Deactivate):
            yield
        elif isinstance(command, c.Respond) and owner not in (None, command.user):
            # An approver can do nothing about the owner's limits, so theirs is one of their own.
            if sum(it.user == command.user for it in view.inbox.values()) >= MAX_QUEUED:
                raise TooManyError(f"{MAX_QUEUED} of your answers are waiting for this run already.")
            yield
        elif owner is None or isinstance(command, _STARTS_NOTHING):
            _check_inbox(view)
            yield
        else:
            # The lock keeps a server's requests in order, and the turn keeps other servers out.
            async with self._turns[owner], self._store.leases.locked("admission", owner.encode().hex()):
                _check_inbox(view)
                if not isinstance(command, _DECISIONS):
                    await DailyQuota(self._settings, self._store.spending, owner).check_left()
                at_work, cap = await self._at_work(owner), self._settings.user_runs
                if view.id not in at_work and len(at_work) >= cap:
                    count = counted(cap, "conversation")
                    raise TooManyError(f"You have {count} at work, which is the limit. Wait for one, or stop it.")
                yield


async def refuse_if_moved(view: View, control: c.Control) -> None:
    """From the inbox, a stale control would cut the turn short before it was refused."""
    if control.run_id or control.visit:
        await view.catch_up()
        check_unmoved(view.summary.runs.current, control.run_id, control.visit)


def changes_nothing(view: View, command: c.Command) -> bool:
    """Whether it stops what is not going, or resumes what is. A program that repeats such a command is not refused."""
    summary, run = view.summary, view.summary.runs.current
    match command:
        case c.Interrupt():
            return not (view.busy or summary.in_turn or summary.has_work or summary.runs.live)
        case c.Deactivate():
            return not (summary.runs.live or holds_chat(run) or view.inbox)
        case c.Resume() if run and not run.finished_but_undone():
            return (view.busy and run.live) or (run.status in ("done", "waiting") and not summary.has_work)
    return False


def _check_inbox(view: View) -> None:
    if len(view.inbox) >= MAX_QUEUED:
        raise TooManyError(f"{MAX_QUEUED} messages are waiting for the agent already. Let it read them first.")
