"""Leases as rows. They go when their process's row runs out, which a thread keeps fresh."""

import asyncio
import json
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import psycopg

from handrail.base.errors import BusyError, StoreError
from handrail.store.coordination import Drafts, Lease, Leases, held_by, this_process
from handrail.store.database import Connection, failing_at_once
from handrail.store.postgres.connection import Address, PostgresConnection
from handrail.store.postgres.database import PostgresDatabase

_BEATS_A_LEASE = 8
_DELETE_DEAD = "DELETE FROM processes WHERE id IN (SELECT id FROM processes EXCEPT SELECT id FROM live_processes)"

_DRAFT_SECONDS = 0.1
_HOLDER = "FROM leases l JOIN live_processes p ON p.id = l.process WHERE l.name = $1"


class Heartbeat:
    """Has a connection of its own, so that no slow query or busy event loop makes the process look dead."""

    def __init__(self, address: Address, seconds: float, on_expiry: Callable[[str], None]) -> None:
        self.id: str | None = None
        self.works = False
        self.folders: list[str] = []
        """The folders that this process expects every other to share."""
        self.outage: StoreError | None = None
        self.unreleased: set[str] = set()
        """The tokens of leases that could not be released."""
        self._address, self._seconds, self._on_expiry = address, seconds, on_expiry
        self._db: PostgresConnection | None = None
        self._seen_at = 0.0
        self._lock, self._ending = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_overdue(self) -> bool:
        return self.id is not None and time.monotonic() - self._seen_at > self._seconds / 2

    def beat(self) -> str:
        """Renew the process's row, blocking meanwhile. Returns its id, which is a new one if the row had expired."""
        with self._lock:
            began = time.monotonic()
            try:
                self.id = self._renew()
            except psycopg.Error as error:
                self.outage = self._address.failure(error)
                raise self.outage from error
            self.outage, self._seen_at = None, began
            if self._thread is None:
                self._thread = threading.Thread(target=self._keep_up, name="heartbeat", daemon=True)
                self._thread.start()
            return self.id

    def end(self) -> None:
        self._ending.set()
        if self._thread:
            self._thread.join()
        if self._db:
            with suppress(psycopg.Error), self._db:
                self._db.execute("DELETE FROM processes WHERE id = $1", (self.id,))

    def _keep_up(self) -> None:
        while not self._ending.wait(self._seconds / _BEATS_A_LEASE):
            with suppress(StoreError):
                self.beat()

    def _renew(self) -> str:
        if self._db is None or self._db.closed:
            self._db = self._address.connect()
        db, tokens = self._db, list(self.unreleased)
        if tokens:
            db.execute("DELETE FROM leases WHERE token = ANY($1)", (tokens,))
            self.unreleased.difference_update(tokens)
        renewal = "UPDATE processes SET seen_at = now(), works = $1, folders = $2 WHERE id = $3"
        if self.id and db.execute(renewal, (self.works, self.folders, self.id)).rowcount:
            db.execute(_DELETE_DEAD)
            return self.id
        if self.id:
            self._on_expiry(self.id)
        row = (name := secrets.token_hex(8), this_process(), self.works, self.folders, timedelta(seconds=self._seconds))
        db.execute("INSERT INTO processes VALUES ($1, $2, $3, $4, $5, now())", row)
        return name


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
                db.execute(_DELETE_DEAD)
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
        """Drafts need not outlive a crash, so storing them does not wait for the disk."""
        statement = """WITH shown AS (UPDATE leases SET drafts = $1 WHERE name = $2 AND token = $3 RETURNING name)
                       SELECT pg_notify('handrail', 'drafts ' || name), set_config('synchronous_commit', 'off', TRUE)
                       FROM shown"""
        while self._drafts:
            text, self._drafts = json.dumps(self._drafts), None
            with suppress(StoreError):
                await self._db.rows(statement, text, self.name, self.token)
            await asyncio.sleep(_DRAFT_SECONDS)
