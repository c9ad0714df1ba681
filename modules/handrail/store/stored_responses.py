"""What was answered to a request that carried an idempotency key, so that repeating it repeats only the answer."""

import time
from typing import NamedTuple

from handrail.store.database import Connection, Database

KEPT_SECONDS = 24 * 3600


class StoredResponse(NamedTuple):
    fingerprint: str
    """A hash of the request."""
    status: int
    body: bytes


class StoredResponses:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def find(self, owner: str | None, key: str) -> StoredResponse | None:
        query = "SELECT fingerprint, status, body FROM receipts WHERE owner = $1 AND key = $2 AND at > $3"
        rows = await self._db.rows(query, owner or "", key, time.time() - KEPT_SECONDS)
        return StoredResponse(*rows[0]) if rows else None

    async def keep(self, owner: str | None, key: str, response: StoredResponse) -> None:
        def work(db: Connection) -> None:
            db.execute("DELETE FROM receipts WHERE at <= $1", (time.time() - KEPT_SECONDS,))
            statement = "INSERT INTO receipts VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING"
            db.execute(statement, (owner or "", key, time.time(), *response))

        await self._db.write(work)
