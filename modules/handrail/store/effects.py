"""The results of effects by idempotency key. They outlast runs and conversations, or deleting one would repeat them."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from handrail.base.errors import BusyError
from handrail.store.database import Database
from handrail.store.lease import Lease

_LOOK_SECONDS = 0.05


class Effect(NamedTuple):
    attempt: str
    """Names the try that last started it."""
    result: dict[str, Any] | None
    """None if nobody knows how that ended."""


class Effects:
    def __init__(self, db: Database, leases: Path) -> None:
        self._db = db
        self._leases = leases

    @asynccontextmanager
    async def held(self, key: str) -> AsyncIterator[Effect | None]:
        """Wait until no other run is at work on `key`, and give what is stored under it."""
        while True:
            try:
                lease = Lease(self._leases, key)
                break
            except BusyError:
                await asyncio.sleep(_LOOK_SECONDS)
        try:
            query = "SELECT attempt, result FROM effects WHERE key = ?"
            row = await self._db.read(lambda db: db.execute(query, (key,)).fetchone())
            yield Effect(row[0], json.loads(row[1] or "null")) if row else None
        finally:
            lease.release()

    async def put(self, key: str, effect: Effect) -> None:
        result = None if effect.result is None else json.dumps(effect.result)
        await self._db.change("INSERT OR REPLACE INTO effects VALUES (?, ?, ?)", key, effect.attempt, result)

    async def forget(self, key: str) -> None:
        await self._db.change("DELETE FROM effects WHERE key = ?", key)
