"""The results of effects by idempotency key. They outlast runs and conversations, or deleting one would repeat them."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from handrail.store.database import Database
from handrail.store.leases import Leases


class Effect(NamedTuple):
    attempt: str
    """Names the try that last started it."""
    result: dict[str, Any] | None
    """None if nobody knows how that ended."""


class Effects:
    def __init__(self, db: Database, leases: Leases) -> None:
        self._db = db
        self._leases = leases

    @asynccontextmanager
    async def held(self, key: str) -> AsyncIterator[Effect | None]:
        """Wait until no other run is at work on `key`, and give what is stored under it."""
        async with self._leases.turn("effects", key):
            rows = await self._db.rows("SELECT attempt, result FROM effects WHERE key = ?", (key,))
            if not rows:
                # A damaged index would hide the key, and the effect would happen again.
                await self._db.verify("effects")
            yield Effect(rows[0][0], _result(rows[0][1])) if rows else None

    async def put(self, key: str, effect: Effect) -> None:
        result = None if effect.result is None else json.dumps(effect.result)
        statement = """INSERT INTO effects VALUES (?, ?, ?)
                       ON CONFLICT (key) DO UPDATE SET attempt = excluded.attempt, result = excluded.result"""
        await self._db.change(statement, key, effect.attempt, result)

    async def forget(self, key: str) -> None:
        await self._db.change("DELETE FROM effects WHERE key = ?", key)


def _result(stored: str | None) -> dict[str, Any] | None:
    """One that is damaged is one that nobody knows, so a person is asked."""
    try:
        result = json.loads(stored or "null")
    except (TypeError, ValueError):
        return None
    return result if isinstance(result, dict) else None
