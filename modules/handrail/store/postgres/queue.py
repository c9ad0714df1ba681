"""Handing conversations to workers, through Procrastinate.

A job only says "look at this conversation". The lease keeps it to one writer and the schedule says whether there is
work, so a job that is lost, doubled or left by a dead worker does no harm, and none is ever retried.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import procrastinate
import psycopg
from procrastinate.exceptions import AlreadyEnqueued, ProcrastinateException
from procrastinate.jobs import Status

from handrail.base.errors import StoreError
from handrail.store.coordination import DUE
from handrail.store.postgres.cluster import Cluster, UnsharedError

_SWEEP_SECONDS = 1.0
_REST_SECONDS = 0.02
_STALLED_SECONDS = 30
_BATCH = 100
_OUTAGES = (StoreError, ProcrastinateException, psycopg.Error)

_log = logging.getLogger(__name__)


class Queue:
    def __init__(self, cluster: Cluster, look_at: Callable[[str], Awaitable[None]], concurrency: int) -> None:
        self._cluster, self._concurrency = cluster, concurrency

        async def work(conversation_id: str) -> None:
            await look_at(conversation_id)

        # The library warns when an app is made in a module that was run as a script.
        logging.getLogger("procrastinate.blueprints").setLevel(logging.ERROR)
        # The pool warns of every try, several a second in an outage. The sweep reports it once.
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
        pool = {"min_size": 1, "max_size": 4, "timeout": 3, "reconnect_timeout": 3}
        connector = procrastinate.PsycopgConnector(conninfo=cluster.db.address.conninfo, **pool)  # type: ignore[arg-type]
        self._app = procrastinate.App(connector=connector)
        self._task = self._app.task(name="work")(work)

    async def run(self) -> None:
        """Work until cancelled. Raises `UnsharedError` if a server turns up whose files this process can't see."""
        async with self._app.open_async():
            tasks = [asyncio.create_task(it) for it in (self._sweep(), self._take_jobs(), self._clear_stalled())]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _take_jobs(self) -> None:
        """The library's worker stops when it loses the database, or finds that it was given up for dead."""
        task = asyncio.current_task()
        while task and not task.cancelling():
            with suppress(*_OUTAGES):
                await self._app.run_worker_async(
                    concurrency=self._concurrency,
                    fetch_job_polling_interval=_SWEEP_SECONDS,
                    stalled_worker_timeout=_STALLED_SECONDS,
                    shutdown_graceful_timeout=0,
                    delete_jobs="always",
                    install_signal_handlers=False,
                )
            await asyncio.sleep(_SWEEP_SECONDS / 4)

    async def _sweep(self) -> None:
        """Every worker sweeps. Under a lock, one that is paused would stop them all."""
        reported: set[str] = set()
        with self._cluster.notifications.listening(DUE) as subscription:
            while True:
                subscription.clear()
                try:
                    await self._cluster.volume.check_others()
                    for name in await self._cluster.schedule.unqueued(_BATCH):
                        with suppress(AlreadyEnqueued):
                            await self._task.configure(queueing_lock=name).defer_async(conversation_id=name)
                except UnsharedError:
                    raise
                except _OUTAGES as error:
                    if str(error) not in reported:
                        reported.add(str(error))
                        _log.warning("Can't look for work: %s", error)
                else:
                    if reported:
                        reported.clear()
                        _log.warning("The database answers again.")
                await asyncio.sleep(_REST_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_SECONDS):
                        await subscription.wait()

    async def _clear_stalled(self) -> None:
        jobs = self._app.job_manager
        while True:
            with suppress(*_OUTAGES):
                for job in await jobs.get_stalled_jobs(seconds_since_heartbeat=_STALLED_SECONDS):
                    await jobs.finish_job(job, Status.FAILED, delete_job=True)
            await asyncio.sleep(_STALLED_SECONDS)
