"""Which conversations need a worker: those with inbox items, and those whose last holder said so."""

import time

from handrail.store.database import Queries, Values

_NEED_A_WORKER = """
    SELECT c.id FROM (
        SELECT conversation_id, at FROM due WHERE at <= $1 UNION ALL SELECT conversation_id, $1 FROM inbox
    ) n JOIN conversations c ON c.id = n.conversation_id
    WHERE NOT EXISTS (SELECT 1 FROM leases WHERE name = c.id)
        AND NOT EXISTS (SELECT 1 FROM due WHERE conversation_id = c.id AND not_before > $1)
        AND (c.owner IS NULL OR c.owner IN (SELECT name FROM users WHERE token_hash IS NOT NULL))
"""


class Schedule(Queries):
    async def unqueued(self, limit: int) -> list[str]:
        """The conversations that need a worker and have no job yet, the longest waiting first."""
        query = f"""{_NEED_A_WORKER} AND NOT EXISTS (
                        SELECT 1 FROM procrastinate_jobs WHERE queueing_lock = c.id AND status = 'todo'
                    ) GROUP BY c.id ORDER BY min(n.at) LIMIT $2"""
        return await self._db.column(query, time.time(), limit)

    async def needs_worker(self, conversation_id: str) -> bool:
        return bool(await self._db.rows(f"{_NEED_A_WORKER} AND c.id = $2", time.time(), conversation_id))

    async def at_work(self, owner: str | None) -> list[str]:
        """The owner's conversations that have or await a worker. One that was just taken may be due a moment later."""
        values = Values([time.time()])
        query = f"""SELECT id FROM conversations WHERE {values.owned(owner)} AND id IN (
                        SELECT conversation_id FROM due
                        WHERE at <= $1 OR (at IS NOT NULL AND conversation_id IN (SELECT name FROM leases))
                        UNION SELECT conversation_id FROM inbox
                    )"""
        return await self._db.column(query, *values)

    async def postpone(self, conversation_id: str, seconds: float) -> None:
        statement = """INSERT INTO due SELECT id, NULL, $1 FROM conversations WHERE id = $2
                       ON CONFLICT (conversation_id) DO UPDATE SET not_before = excluded.not_before"""
        await self._db.change(statement, time.time() + seconds, conversation_id)
