"""Which conversations need a worker: those with mail, and those whose last holder said so. This outlasts any job."""

import time

from handrail.store.database import Database, owned

_NEEDY = """
    SELECT c.id FROM (
        SELECT conversation_id, at FROM due WHERE at <= :now UNION ALL SELECT conversation_id, :now FROM inbox
    ) n JOIN conversations c ON c.id = n.conversation_id
    WHERE NOT EXISTS (SELECT 1 FROM leases WHERE name = c.id)
        AND NOT EXISTS (SELECT 1 FROM due WHERE conversation_id = c.id AND not_before > :now)
        AND (c.owner IS NULL OR c.owner IN (SELECT name FROM users WHERE token_hash IS NOT NULL))
"""


class Schedule:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def unqueued(self, limit: int) -> list[str]:
        """Those that have waited longest first."""
        query = f"""{_NEEDY} AND NOT EXISTS (
                        SELECT 1 FROM procrastinate_jobs WHERE queueing_lock = c.id AND status = 'todo'
                    ) GROUP BY c.id ORDER BY min(n.at) LIMIT :limit"""
        return [name for (name,) in await self._db.rows(query, {"now": time.time(), "limit": limit})]

    async def needs_worker(self, conversation_id: str) -> bool:
        return bool(await self._db.rows(f"{_NEEDY} AND c.id = :id", {"now": time.time(), "id": conversation_id}))

    async def at_work(self, owner: str | None) -> list[str]:
        """With those that wait for a worker. One that a worker has just taken may be due a moment after `now`."""
        query = f"""SELECT id FROM conversations WHERE {owned("owner", owner)} AND id IN (
                        SELECT conversation_id FROM due
                        WHERE at <= :now OR (at IS NOT NULL AND conversation_id IN (SELECT name FROM leases))
                        UNION SELECT conversation_id FROM inbox
                    )"""
        return [name for (name,) in await self._db.rows(query, {"now": time.time(), "owner": owner})]

    async def put_off(self, conversation_id: str, seconds: float) -> None:
        statement = """INSERT INTO due SELECT id, NULL, ? FROM conversations WHERE id = ?
                       ON CONFLICT (conversation_id) DO UPDATE SET not_before = excluded.not_before"""
        await self._db.change(statement, time.time() + seconds, conversation_id)
