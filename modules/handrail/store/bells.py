"""Waking whoever waits for a change to the database, without each of them polling it."""

import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from handrail.base.errors import StoreError
from handrail.store.database import Database

OUTSIDE = ""
"""Rung when another process has committed anything."""
ASKED = "?"
"""Rung with `OUTSIDE`, and when this process logs a request. Any other bell is a conversation's, and rung for mail."""

_LOOK_SECONDS = 0.05


class Bells:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._bells: dict[str, set[asyncio.Event]] = {}
        self._watching: asyncio.Task[None] | None = None
        self._version: int | None = None

    @contextmanager
    def listening(self, name: str) -> Iterator[asyncio.Event]:
        """Look for yourself once after you start to listen, and clear the bell before each look."""
        bell = asyncio.Event()
        self._bells.setdefault(name, set()).add(bell)
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            yield bell
        finally:
            self._bells[name].remove(bell)
            if not self._bells[name]:
                del self._bells[name]

    def ring(self, name: str) -> None:
        for bell in self._bells.get(name, ()):
            bell.set()

    async def aclose(self) -> None:
        if self._watching:
            self._watching.cancel()
            await asyncio.wait([self._watching])

    async def _watch(self) -> None:
        while self._bells:
            await asyncio.sleep(_LOOK_SECONDS)
            # Whoever next needs the database will report what is wrong with it.
            with suppress(StoreError):
                for name in await self._db.read(self._due):
                    self.ring(name)

    def _due(self, db: sqlite3.Connection) -> list[str]:
        version = db.execute("PRAGMA data_version").fetchone()[0]
        if version == self._version:
            return []
        names = [name for (name,) in db.execute("SELECT DISTINCT conversation_id FROM inbox")]
        self._version = version
        return [OUTSIDE, ASKED, *names]
