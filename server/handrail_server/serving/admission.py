"""Whether a user's quotas leave room for a command."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from handrail.base.errors import TooManyError
from handrail.base.text import counted
from handrail.runtime import commands as c
from handrail.runtime.handrail import Handrail
from handrail.runtime.quota import DailyQuota
from handrail_server.serving.view import View

MAX_QUEUED = 20

_STARTS_NOTHING = (c.Show, c.EditPlan)
_DECISIONS = (c.Respond, c.Pass)
"""A person's word is taken even when the day's cost is spent, since a request may time out before the next day."""


class Admission:
    def __init__(self, handrail: Handrail, at_work: Callable[[str], Awaitable[list[str]]]) -> None:
        self._settings, self._store = handrail.settings, handrail.store
        self._at_work = at_work
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def admitting(self, view: View, command: c.Command) -> AsyncIterator[None]:
        """Raises `TooManyError`. Store the command within this, so that the user's next one is counted after it."""
        owner = view.summary.owner
        if isinstance(command, c.Interrupt | c.Deactivate):
            yield
        elif isinstance(command, c.Respond) and owner not in (None, command.user):
            # An approver can do nothing about the owner's limits, so theirs is one of their own.
            if sum(it.user == command.user for it in view.mail.values()) >= MAX_QUEUED:
                raise TooManyError(f"{MAX_QUEUED} of your answers are waiting for this run already.")
            yield
        elif owner is None or isinstance(command, _STARTS_NOTHING):
            _check_inbox(view)
            yield
        else:
            # The lock keeps a server's requests in order, and the turn keeps other servers out.
            async with self._turns[owner], self._store.leases.turn("admission", owner.encode().hex()):
                _check_inbox(view)
                if not isinstance(command, _DECISIONS):
                    await DailyQuota(self._settings, self._store.spending, owner).check_left()
                at_work, cap = await self._at_work(owner), self._settings.user_runs
                if view.id not in at_work and len(at_work) >= cap:
                    count = counted(cap, "conversation")
                    raise TooManyError(f"You have {count} at work, which is the limit. Wait for one, or stop it.")
                yield


def _check_inbox(view: View) -> None:
    if len(view.mail) >= MAX_QUEUED:
        raise TooManyError(f"{MAX_QUEUED} messages are waiting for the agent already. Let it read them first.")
