"""A server that shares PostgreSQL with others. It logs what a command does, and leaves the work to the queue."""

import asyncio
import logging

from handrail.base.errors import HandrailError
from handrail.runtime.commands import Command, Interrupt
from handrail.runtime.handrail import Handrail
from handrail.store.notifications import OUTSIDE
from handrail.store.postgres.schedule import Schedule
from handrail_server.serving.service import Service
from handrail_server.serving.view import View

_STOP_SECONDS = 15
_RETRY_SECONDS = 0.5
_REST_SECONDS = 0.02

_log = logging.getLogger(__name__)


class SharedService(Service):
    def __init__(self, handrail: Handrail, schedule: Schedule, *, multi_user: bool) -> None:
        super().__init__(handrail, multi_user=multi_user)
        self._schedule = schedule

    def _wake(self, view: View) -> None:
        """The queue finds mail by itself."""

    def _after_work(self, view: View) -> None:
        # News of the lease that came while this server was at work on it was passed over.
        self._store.notifications.notify(OUTSIDE, view.id)

    async def _halt(self, view: View) -> None:
        await super()._halt(view)
        if self.closing or not view.summary.served:
            return
        if view.busy:
            await self.handrail.post(view.id, Interrupt())
            await view.catch_up()
        await view.until(lambda: not view.held_outside, _STOP_SECONDS)

    async def _take_up(self) -> None:
        pass

    async def _at_work(self, owner: str) -> list[str]:
        """The schedule still has one whose work is over until its worker lets go, though a client sees it at rest."""
        names = await self._schedule.at_work(owner)
        for view in filter(None, map(self._views.kept, names[:])):
            if not view.busy:
                await view.catch_up()
                if not (view.busy or view.summary.wake_at) and view.id in names:
                    names.remove(view.id)
        return names

    async def _expect(self, view: View, number: int, command: Command) -> None:
        await view.catch_up()

    async def _follow_other_processes(self) -> None:
        with self._store.notifications.listening(OUTSIDE) as subscription:
            subscription.set()
            while await subscription.wait():
                try:
                    await self._catch_up(subscription.take())
                    await asyncio.sleep(_REST_SECONDS)
                except HandrailError as error:
                    _log.warning("Can't follow other processes: %s", error)
                    subscription.notify(None)
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _catch_up(self, names: frozenset[str] | None) -> None:
        if names is None:
            await self._load_users()
        views = [view for view in self._views.all() if names is None or view.id in names]
        await asyncio.gather(*map(self._views.reload, views))
