"""Leases as rows, each of which lasts as long as its process is heard from."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress

from handrail.base.errors import BusyError, StoreError
from handrail.store.database import Connection, failing_at_once
from handrail.store.leases import Drafts, Lease, Leases, held_by
from handrail.store.postgres.database import PostgresDatabase
from handrail.store.postgres.heartbeat import DELETE_DEAD, Heartbeat

_DRAFT_SECONDS = 0.1
_HOLDER = "FROM leases l JOIN live_processes p ON p.id = l.process WHERE l.name = $1"


class PostgresLeases(Leases):
    def __init__(self, db: PostgresDatabase, seconds: float) -> None:
        self._db = db
        self.heartbeat = Heartbeat(db.address, seconds, self._on_expiry)
        self.held: set[_RowLease] = set()
        self.on_lost: Callable[[str], object] = lambda name: None

    async def take(self, name: str) -> Lease:
        lease = _RowLease(self, self._db, name, await self._process())

        def work(db: Connection) -> None:
            statement = "INSERT INTO leases VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
            for _ in range(2):
                try:
                    if db.execute(statement, (name, lease.process, lease.token)).rowcount:
                        return
                except self._db.conflict:
                    raise held_by(None, name) from None
                if holder := db.execute(f"SELECT p.name, l.token {_HOLDER}", (name,)).fetchone():
                    if holder[1] == lease.token:
                        return
                    raise held_by(holder[0], name)
                db.execute(DELETE_DEAD)
            raise held_by(None, name)

        self.held.add(lease)
        try:
            await self._db.write(work)
        except BusyError:
            self.held.discard(lease)
            raise
        except BaseException:
            await lease.release()
            raise
        return lease

    async def drafts_of(self, name: str) -> Drafts | None:
        rows = await self._db.rows(f"SELECT drafts {_HOLDER}", name)
        return Drafts(*json.loads(rows[0][0] or "[0, {}]")) if rows else None

    async def held_among(self, names: Collection[str]) -> set[str]:
        query = "SELECT l.name FROM leases l JOIN live_processes p ON p.id = l.process WHERE l.name = ANY($1)"
        return set(await self._db.column(query, list(names)))

    @asynccontextmanager
    async def serving(self, *, multi_user: bool) -> AsyncIterator[None]:
        await self._process()
        yield

    async def has_server(self, *, multi_user: bool) -> bool:
        return bool(await self._db.rows("SELECT 1 FROM live_processes WHERE works LIMIT 1"))

    async def confirm(self, name: str) -> None:
        if self.heartbeat.is_overdue:
            with suppress(StoreError):
                await asyncio.to_thread(self.heartbeat.beat)
        if any(lease.lost and lease.name == name for lease in self.held):
            raise BusyError(f"This process was away for too long, so another may have taken over {name}.")

    async def aclose(self) -> None:
        await asyncio.to_thread(self.heartbeat.end)

    async def _process(self) -> str:
        if self.heartbeat.id is None:
            # The first query makes the tables.
            await self._db.rows("SELECT 1")
            return await asyncio.to_thread(self.heartbeat.beat)
        return self.heartbeat.id

    def _on_expiry(self, process: str) -> None:
        """Mark the expired process's leases as lost. This runs on the heartbeat's thread."""
        for lease in self.held.copy():
            if lease.process == process:
                lease.lost = True
                lease.loop.call_soon_threadsafe(self.on_lost, lease.name)


class _RowLease(Lease):
    def __init__(self, leases: PostgresLeases, db: PostgresDatabase, name: str, process: str) -> None:
        self.name, self.process, self.token = name, process, secrets.token_hex(8)
        self.loop = asyncio.get_running_loop()
        self._leases, self._db = leases, db
        self._drafts: Drafts | None = None
        self._sharing: asyncio.Task[None] | None = None

    async def release(self) -> None:
        self._leases.held.discard(self)
        if self._sharing:
            self._sharing.cancel()
        try:
            with failing_at_once():
                await self._db.change("DELETE FROM leases WHERE name = $1 AND token = $2", self.name, self.token)
        except StoreError:
            self._leases.heartbeat.unreleased.add(self.token)

    async def schedule(self, at: float | None, seq: int) -> None:
        """A holder that has lost the lease, or does not know of its own last commit, changes nothing."""
        sound = """EXISTS (SELECT 1 FROM leases WHERE name = $1 AND token = $2 FOR SHARE)
                   AND NOT EXISTS (SELECT 1 FROM events WHERE conversation_id = $1 AND seq > $3)"""
        if at is None:
            await self._db.change(f"DELETE FROM due WHERE conversation_id = $1 AND {sound}", self.name, self.token, seq)
        else:
            statement = f"""INSERT INTO due SELECT $1, $4 WHERE {sound}
                            ON CONFLICT (conversation_id) DO UPDATE SET at = $4, not_before = 0"""
            await self._db.change(statement, self.name, self.token, seq, at)

    def share_drafts(self, drafts: Drafts) -> None:
        self._drafts = drafts
        if self._sharing is None or self._sharing.done():
            self._sharing = asyncio.create_task(self._keep_sharing())

    async def _keep_sharing(self) -> None:
        while self._drafts:
            text, self._drafts = json.dumps(self._drafts), None
            with suppress(StoreError):
                await self._store_drafts(text)
            await asyncio.sleep(_DRAFT_SECONDS)

    async def _store_drafts(self, text: str) -> None:
        """Drafts need not outlive a crash, so this does not wait for the disk."""
        statement = """WITH shown AS (UPDATE leases SET drafts = $1 WHERE name = $2 AND token = $3 RETURNING name)
                       SELECT pg_notify('handrail', 'drafts ' || name), set_config('synchronous_commit', 'off', TRUE)
                       FROM shown"""
        await self._db.rows(statement, text, self.name, self.token)
