"""Pauses in the calls to a model's provider, shared between processes and timed by the database's clock.

In an outage each process keeps its own pauses, so nothing here raises or waits for the database to come back.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from handrail.base.errors import StoreError
from handrail.store.database import Database, failing_at_once
from handrail.store.notifications import PAUSED, Notifications


class ProviderPauses:
    def __init__(self, db: Database, notifications: Notifications) -> None:
        self._db = db
        self._notifications = notifications
        self._following: asyncio.Task[None] | None = None

    async def announce(self, provider: str, seconds: float) -> None:
        statement = """INSERT INTO pauses VALUES ($1, clock_timestamp() + make_interval(secs => $2))
                       ON CONFLICT (provider) DO UPDATE SET ends_at = excluded.ends_at
                       WHERE excluded.ends_at > pauses.ends_at RETURNING provider"""
        await self._try(statement, provider, seconds)

    async def follow(self, on_pause: Callable[[str, float], None]) -> None:
        self._following = self._following or asyncio.create_task(self._listen(on_pause))
        await self._read(on_pause)

    async def aclose(self) -> None:
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])

    async def _listen(self, on_pause: Callable[[str, float], None]) -> None:
        with self._notifications.listening(PAUSED) as subscription:
            while await subscription.wait():
                subscription.clear()
                await self._read(on_pause)

    async def _read(self, on_pause: Callable[[str, float], None]) -> None:
        query = "SELECT provider, extract(epoch FROM ends_at - now()) FROM pauses WHERE ends_at > now()"
        for provider, seconds in await self._try(query):
            on_pause(provider, float(seconds))

    async def _try(self, statement: str, *values: object) -> list[Any]:
        with failing_at_once(), suppress(StoreError):
            return await self._db.rows(statement, *values)
        return []
