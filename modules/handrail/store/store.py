"""Everything that is kept in the database. Logs, inboxes, blobs and grants are here; the rest has files of its own."""

import hashlib
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from handrail.base.errors import BusyError, DamagedLogError, StoreError
from handrail.base.events import Event
from handrail.store.bells import ASKED, Bells
from handrail.store.catalogue import Catalogue, no_such_conversation
from handrail.store.codec import Row, decode
from handrail.store.database import Database
from handrail.store.deliveries import Deliveries
from handrail.store.effects import Effects
from handrail.store.indexing import index
from handrail.store.lease import Lease, announce_server, has_server, is_held
from handrail.store.links import Links
from handrail.store.receipts import Receipts
from handrail.store.request_index import RequestIndex
from handrail.store.run_index import RunIndex
from handrail.store.users import Users


class Store:
    def __init__(self, home: Path) -> None:
        self._db = Database(home / "handrail.db")
        self._leases = home / "leases"
        self.catalogue = Catalogue(self._db)
        self.bells = Bells(self._db)
        self.users = Users(self._db)
        self.receipts = Receipts(self._db)
        self.runs = RunIndex(self._db)
        self.requests = RequestIndex(self._db)
        self.links = Links(self._db)
        self.deliveries = Deliveries(self._db)
        self.effects = Effects(self._db, self._leases / ".effects")

    async def aclose(self) -> None:
        await self.bells.aclose()
        await self._db.aclose()

    def lease(self, conversation_id: str) -> Lease:
        return Lease(self._leases, conversation_id)

    def is_held(self, conversation_id: str) -> bool:
        return is_held(self._leases, conversation_id)

    def serving(self, *, multi_user: bool) -> AbstractContextManager[None]:
        return announce_server(self._leases, multi_user)

    def has_server(self, *, multi_user: bool) -> bool:
        return has_server(self._leases, multi_user)

    async def append(self, conversation_id: str, rows: Sequence[Row], taken: int | None = None) -> None:
        """Add the rows at their numbers, and remove the inbox item `taken` that led to them: all or nothing."""

        def work(db: sqlite3.Connection) -> None:
            try:
                db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [(conversation_id, *r) for r in rows])
            except sqlite3.IntegrityError as error:
                raise BusyError(f"Another process has taken over conversation {conversation_id}.") from error
            for row in rows:
                index(db, conversation_id, row)
            if taken is not None:
                db.execute("DELETE FROM inbox WHERE id = ?", (taken,))

        await self._db.write(work)
        if any(row.type == "requested" for row in rows):
            self.bells.ring(ASKED)

    async def events(self, conversation_id: str, after: int = 0, limit: int | None = None) -> list[Event]:
        def work(db: sqlite3.Connection) -> list[Event]:
            events: list[Event] = []
            query = """SELECT seq, at, type, version, CAST(data AS BLOB), checksum
                       FROM events WHERE conversation_id = ? AND seq > ? ORDER BY seq LIMIT ?"""
            rows = db.execute(query, (conversation_id, after, -1 if limit is None else limit))
            for expected, row in enumerate(rows, after + 1):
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

    async def post(self, conversation_id: str, item: str) -> int:
        """Returns the item's number. Numbers only grow."""

        def work(db: sqlite3.Connection) -> int:
            try:
                added = db.execute("INSERT INTO inbox (conversation_id, item) VALUES (?, ?)", (conversation_id, item))
            except sqlite3.IntegrityError as error:
                raise no_such_conversation(conversation_id) from error
            return added.lastrowid or 0

        number = await self._db.write(work)
        self.bells.ring(conversation_id)
        return number

    async def inbox(self, conversation_id: str) -> list[tuple[int, str]]:
        query = "SELECT id, item FROM inbox WHERE conversation_id = ? ORDER BY id"
        return await self._db.read(lambda db: db.execute(query, (conversation_id,)).fetchall())

    async def with_mail(self) -> set[str]:
        """The conversations whose inboxes are not empty."""
        return await self._db.read(lambda db: {name for (name,) in db.execute("SELECT conversation_id FROM inbox")})

    async def put_blob(self, conversation_id: str, data: bytes) -> str:
        """For what an event refers to, but is too bulky to hold."""
        name = hashlib.sha256(data).hexdigest()
        await self._db.change(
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
        await self._db.change("INSERT OR IGNORE INTO grants VALUES (?)", workflow_hash)

    async def is_granted(self, workflow_hash: str) -> bool:
        query = "SELECT 1 FROM grants WHERE hash = ?"
        return await self._db.read(lambda db: db.execute(query, (workflow_hash,)).fetchone() is not None)
