"""The results of effects by idempotency key. They outlast runs and conversations, or deleting one would repeat them."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from handrail.base.folders import portable
from handrail.store.coordination import Leases
from handrail.store.database import Database


class Effect(NamedTuple):
    attempt: str
    """Names the try that last started it."""
    result: dict[str, Any] | None
    """None if nobody knows how the effect ended."""
    at: float | None = None
    arguments: dict[str, Any] | None = None
    """The arguments of the try that began at `at`. 0.1.0 stored neither."""
    workspace: str | None = None
    """The absolute path of the folder that it ran in. None if 0.1.0 stored it and its conversation was deleted."""
    action: str | None = None
    """The command or the tool. 0.1.0 did not store it."""


class Effects:
    def __init__(self, db: Database, leases: Leases, home: Path) -> None:
        self._db = db
        self._leases = leases
        self._home = home

    @asynccontextmanager
    async def held(self, key: str) -> AsyncIterator[Effect | None]:
        """Wait until no other run is at work on `key`, and give what is stored under it."""
        async with self._leases.locked("effects", key):
            if (stored := await self.get(key)) is None:
                # A damaged index would hide the key, and the effect would happen again.
                await self._db.verify("effects")
            yield stored

    async def get(self, key: str) -> Effect | None:
        """What is stored under the key, only to show to a person: another run may change it at any time."""
        query = "SELECT attempt, result, at, arguments, workspace, action FROM effects WHERE key = $1"
        for attempt, result, at, arguments, workspace, action in await self._db.rows(query, key):
            return Effect(
                str(attempt),
                _object(result),
                at if isinstance(at, float) and 0 < at < 2**32 else None,
                _object(arguments),
                str(self._home / workspace) if isinstance(workspace, str) else None,
                action if isinstance(action, str) else None,
            )
        return None

    async def put(self, key: str, effect: Effect) -> None:
        result, arguments = (None if it is None else json.dumps(it) for it in (effect.result, effect.arguments))
        workspace = effect.workspace and portable(Path(effect.workspace), self._home)
        statement = """INSERT INTO effects (key, attempt, result, at, arguments, workspace, action)
                       VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (key) DO UPDATE SET
                           attempt = excluded.attempt, result = excluded.result, at = excluded.at,
                           arguments = excluded.arguments, workspace = excluded.workspace, action = excluded.action"""
        await self._db.change(statement, key, effect.attempt, result, effect.at, arguments, workspace, effect.action)

    async def forget(self, key: str) -> None:
        await self._db.change("DELETE FROM effects WHERE key = $1", key)


def _object(stored: str | None) -> dict[str, Any] | None:
    """The stored JSON object. A damaged one counts as unknown, so a person is asked."""
    try:
        result = json.loads(stored or "null")
    except (TypeError, ValueError):
        return None
    return result if isinstance(result, dict) else None
