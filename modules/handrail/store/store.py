"""Everything that is kept in the database: conversations, their logs and inboxes, blobs and grants."""

import hashlib
import re
import sqlite3
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handrail.base.errors import BusyError, DamagedLogError, NotFoundError, StoreError, UsageError
from handrail.base.events import Event
from handrail.store.codec import Row, decode
from handrail.store.database import Database
from handrail.store.lease import Lease, is_held

_LISTING = """
    SELECT c.id, c.workspace, coalesce(e.at, c.created_at) AS updated_at, iif(c.digest_seq = e.seq, c.digest, NULL)
    FROM conversations c
    LEFT JOIN events e
        ON e.conversation_id = c.id AND e.seq = (SELECT max(seq) FROM events WHERE conversation_id = c.id)
"""


@dataclass(frozen=True)
class Listing:
    id: str
    workspace: Path
    updated_at: float
    digest: str | None
    """What the last writer left for lists to show, or None if the log has grown since."""


class Store:
    def __init__(self, home: Path) -> None:
        self._db = Database(home / "handrail.db")
        self._leases = home / "leases"

    async def aclose(self) -> None:
        await self._db.aclose()

    async def create(self, conversation_id: str, workspace: Path) -> None:
        """Does nothing if the conversation exists."""
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", conversation_id):
            raise UsageError(
                f"{conversation_id!r} can't be a conversation's id: use 1 to 64 of A-Z, a-z, 0-9, _ and -."
            )
        await self._change(
            "INSERT OR IGNORE INTO conversations (id, workspace, created_at) VALUES (?, ?, ?)",
            conversation_id,
            str(workspace),
            time.time(),
        )

    async def find(self, conversation_id: str) -> Listing:
        found = await self._list(f"{_LISTING} WHERE c.id = ?", conversation_id.encode(errors="replace").decode())
        if not found:
            raise NotFoundError(f"There is no conversation {conversation_id!r}. `handrail runs` lists them.")
        return found[0]

    async def conversations(self) -> list[Listing]:
        """The latest first."""
        return await self._list(f"{_LISTING} ORDER BY updated_at DESC")

    async def leave_digest(self, conversation_id: str, seq: int, digest: str) -> None:
        await self._change(
            "UPDATE conversations SET digest = ?, digest_seq = ? WHERE id = ?", digest, seq, conversation_id
        )

    def lease(self, conversation_id: str) -> Lease:
        return Lease(self._leases, conversation_id)

    def is_held(self, conversation_id: str) -> bool:
        return is_held(self._leases, conversation_id)

    async def append(self, conversation_id: str, rows: Sequence[Row], taken: int | None = None) -> None:
        """Add the rows at their numbers, and remove the inbox item `taken` that led to them: all or nothing."""

        def work(db: sqlite3.Connection) -> None:
            try:
                db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [(conversation_id, *r) for r in rows])
            except sqlite3.IntegrityError as error:
                raise BusyError(f"Another process has taken over conversation {conversation_id}.") from error
            if taken is not None:
                db.execute("DELETE FROM inbox WHERE id = ?", (taken,))

        await self._db.write(work)

    async def events(self, conversation_id: str, after: int = 0) -> list[Event]:
        def work(db: sqlite3.Connection) -> list[Event]:
            events: list[Event] = []
            query = """SELECT seq, at, type, version, CAST(data AS BLOB), checksum
                       FROM events WHERE conversation_id = ? AND seq > ? ORDER BY seq"""
            for expected, row in enumerate(db.execute(query, (conversation_id, after)), after + 1):
                try:
                    if row[0] != expected:
                        raise ValueError("it is missing")
                    events.append(decode(*row))
                except ValueError as error:
                    raise DamagedLogError(
                        f"The log of conversation {conversation_id} can't be read at event {expected}: "
                        f"{str(error).splitlines()[0]}. Other conversations are not affected."
                    ) from error
            return events

        return await self._db.read(work)

    async def post(self, conversation_id: str, item: str) -> None:
        await self._change("INSERT INTO inbox (conversation_id, item) VALUES (?, ?)", conversation_id, item)

    async def inbox(self, conversation_id: str) -> list[tuple[int, str]]:
        query = "SELECT id, item FROM inbox WHERE conversation_id = ? ORDER BY id"
        return await self._db.read(lambda db: db.execute(query, (conversation_id,)).fetchall())

    async def put_blob(self, conversation_id: str, data: bytes) -> str:
        """For what an event refers to, but is too bulky to hold."""
        name = hashlib.sha256(data).hexdigest()
        await self._change(
            "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", conversation_id, name, zlib.compress(data, 1)
        )
        return name

    async def blob(self, conversation_id: str, name: str) -> bytes:
        query = "SELECT data FROM blobs WHERE conversation_id = ? AND hash = ?"
        row = await self._db.read(lambda db: db.execute(query, (conversation_id, name)).fetchone())
        try:
            return zlib.decompress(row[0] if row else b"")
        except zlib.error as error:
            raise StoreError(f"A stored file list of conversation {conversation_id} is damaged.") from error

    async def grant(self, workflow_hash: str) -> None:
        await self._change("INSERT OR IGNORE INTO grants VALUES (?)", workflow_hash)

    async def is_granted(self, workflow_hash: str) -> bool:
        query = "SELECT 1 FROM grants WHERE hash = ?"
        return await self._db.read(lambda db: db.execute(query, (workflow_hash,)).fetchone() is not None)

    async def _change(self, statement: str, *values: object) -> None:
        await self._db.write(lambda db: db.execute(statement, values).close())

    async def _list(self, query: str, *values: object) -> list[Listing]:
        rows = await self._db.read(lambda db: db.execute(query, values).fetchall())
        return [Listing(name, Path(workspace), at, digest) for name, workspace, at, digest in rows]
