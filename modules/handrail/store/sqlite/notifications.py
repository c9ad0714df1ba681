"""SQLite tells nobody of a change, so one task looks for everybody."""

import asyncio
from contextlib import suppress

from handrail.base.errors import StoreError
from handrail.store.database import Connection, Database
from handrail.store.notifications import ASKED, OUTSIDE, Notifications

_POLL_SECONDS = 0.05


class SqliteNotifications(Notifications):
    def __init__(self, db: Database) -> None:
        super().__init__()
        self._db = db
        self._version: int | None = None

    async def _watch(self) -> None:
        while self._subscriptions:
            await asyncio.sleep(_POLL_SECONDS)
            # Whoever next needs the database will report what is wrong with it.
            with suppress(StoreError):
                for name in await self._db.read(self._due):
                    self.notify(name)

    def _due(self, db: Connection) -> list[str]:
        version = db.execute("PRAGMA data_version").fetchone()[0]
        if version == self._version:
            return []
        names = [name for (name,) in db.execute("SELECT DISTINCT conversation_id FROM inbox")]
        self._version = version
        return [OUTSIDE, ASKED, *names]
