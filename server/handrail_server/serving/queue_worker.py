"""Doing the work of conversations that the shared queue hands over."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from handrail.base.errors import BusyError, DamagedLogError, NotFoundError, StoreError, UsageError
from handrail.runtime.handrail import Handrail
from handrail.runtime.tasks import cancel
from handrail.store.database import OUTAGE_WAIT
from handrail_server.serving.service import PATIENCE_SECONDS

_OUTAGE_SECONDS = 30
"""For so long, a result that is in hand waits for the database to come back."""
_FAULT_SECONDS = 60
_ENDING_SECONDS = 3

_log = logging.getLogger(__name__)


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
