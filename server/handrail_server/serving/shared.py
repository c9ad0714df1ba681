"""Sharing PostgreSQL: a server logs what a command does, and workers do the work that the queue hands over."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from handrail.base.errors import BusyError, DamagedLogError, HandrailError, NotFoundError, StoreError, UsageError
from handrail.runtime.commands import Command, Interrupt
from handrail.runtime.handrail import Handrail
from handrail.runtime.tasks import cancel
from handrail.store.coordination import OUTSIDE
from handrail.store.database import OUTAGE_WAIT
from handrail.store.postgres.schedule import Schedule
from handrail_server.serving.service import PATIENCE_SECONDS, Service
from handrail_server.serving.views import View

_STOP_SECONDS = 15
_RETRY_SECONDS = 0.5
_REST_SECONDS = 0.02
_OUTAGE_SECONDS = 30
"""For so long, a result that is in hand waits for the database to come back."""
_FAULT_SECONDS = 60
_ENDING_SECONDS = 3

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


class QueueWorker:
    def __init__(self, handrail: Handrail) -> None:
        if handrail.store.cluster is None:
            raise UsageError("Workers share PostgreSQL: set HANDRAIL_DATABASE_URL.")
        self._handrail, self._cluster = handrail, handrail.store.cluster
        self._room = asyncio.Semaphore(handrail.settings.worker_runs)
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Task[None]]:
        """Gives a task that ends only with an error. At the end, each conversation is let go as it stands."""
        from handrail.store.postgres.queue import Queue

        leases = self._cluster.leases
        await self._cluster.volume.check_others()
        leases.on_lost = lambda name: name in self._tasks and self._tasks[name].cancel()
        leases.heartbeat.works = True
        await asyncio.to_thread(leases.heartbeat.beat)
        queue = asyncio.create_task(Queue(self._cluster, self._look_at, self._handrail.settings.worker_runs).run())
        try:
            yield queue
        finally:
            # A cancellation that comes while the queue is connecting can be swallowed by its libraries.
            while queue.cancel():
                await asyncio.wait([queue], timeout=_ENDING_SECONDS)
            await cancel(*self._tasks.values())

    async def _look_at(self, name: str) -> None:
        """The work goes on if the job is broken off, as it is in an outage."""
        if name not in self._tasks:
            task = self._tasks[name] = asyncio.create_task(self._work(name))
            task.add_done_callback(lambda _: self._tasks.pop(name))
            await asyncio.wait([task])

    async def _work(self, name: str) -> None:
        OUTAGE_WAIT.set(_OUTAGE_SECONDS)
        try:
            async with self._room:
                if await self._cluster.schedule.needs_worker(name):
                    async with self._handrail.hold(name, served=True) as conversation:
                        await conversation.work(PATIENCE_SECONDS)
        except (BusyError, NotFoundError):
            pass
        except Exception as error:
            _log.exception("The work on conversation %s failed", name)
            passing = isinstance(error, StoreError) and not isinstance(error, DamagedLogError)
            with suppress(StoreError):
                await self._cluster.schedule.postpone(name, 2 if passing else _FAULT_SECONDS)
