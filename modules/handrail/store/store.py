"""Everything that is kept in the database. Logs, inboxes, blobs and grants are here; the rest has files of its own."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from handrail.base.errors import BusyError, DamagedLogError, StoreError, UsageError
from handrail.base.events import Event
from handrail.store.catalogue import Catalogue, no_such_conversation
from handrail.store.codec import COLUMNS, Row, decode
from handrail.store.coordination import ASKED, Leases, Notifications
from handrail.store.database import Connection, Database
from handrail.store.database_choice import SQLITE_FILE
from handrail.store.effects import Effects
from handrail.store.requests import OF_REQUESTS, Deliveries, RequestIndex, StoredLinks, UserDecisions, index_request
from handrail.store.run_index import OF_RUNS, RunIndex, index_run
from handrail.store.search import Search
from handrail.store.sqlite.database import SqliteDatabase, SqliteNotifications
from handrail.store.sqlite.leases import FileLeases
from handrail.store.users import Spending, StoredResponses, Users

if TYPE_CHECKING:
    from handrail.store.postgres.cluster import Cluster

_ALL = 2**31 - 1
_APPEND = "INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7)"


class Store:
    db: Database
    notifications: Notifications
    leases: Leases

    def __init__(self, home: Path, url: str | None = None, lease_seconds: float = 8) -> None:
        self.cluster = _cluster(url, home, lease_seconds) if url else None
        """What only PostgreSQL has."""
        if self.cluster:
            self.db, self.notifications, self.leases = self.cluster.db, self.cluster.notifications, self.cluster.leases
        else:
            self.db = SqliteDatabase(home / SQLITE_FILE)
            self.notifications, self.leases = SqliteNotifications(self.db), FileLeases(home / "leases")
        self.catalogue = Catalogue(self.db, home)
        self.search = Search(self.db)
        self.users = Users(self.db)
        self.responses = StoredResponses(self.db)
        self.runs = RunIndex(self.db)
        self.requests = RequestIndex(self.db)
        self.decisions = UserDecisions(self.db)
        self.spending = Spending(self.db)
        self.links = StoredLinks(self.db)
        self.deliveries = Deliveries(self.db)
        self.effects = Effects(self.db, self.leases, home)

    async def open(self) -> None:
        """Raises `StoreError` unless PostgreSQL, if it is used, is there and belongs with the data folder."""
        if self.cluster:
            await self.cluster.volume.check_home()

    async def aclose(self) -> None:
        if self.cluster:
            await self.cluster.provider_pauses.aclose()
            await self.cluster.leases.aclose()
        await self.notifications.aclose()
        await self.db.aclose()

    def check_reachable(self) -> None:
        """Raise `StoreError` if the last heartbeat could not reach PostgreSQL. This costs no query."""
        if self.cluster and (outage := self.cluster.leases.heartbeat.outage):
            raise type(outage)(str(outage))

    async def append(self, conversation_id: str, rows: Sequence[Row], taken: int | None = None) -> None:
        """Add the rows at their numbers, and remove the inbox item `taken` that led to them: all or nothing."""

        def work(db: Connection) -> None:
            try:
                db.executemany(_APPEND, [(conversation_id, *row) for row in rows])
            except self.db.conflict as error:
                raise BusyError(f"Another process has taken over conversation {conversation_id}.") from error
            for row in rows:
                _index(db, conversation_id, row)
            if taken is not None:
                db.execute("DELETE FROM inbox WHERE id = $1", (taken,))

        try:
            await self.db.write(work)
        except BusyError:
            # A commit whose answer was lost in an outage is tried again, and then meets itself.
            query = "SELECT at, checksum FROM events WHERE conversation_id = $1 AND seq = $2"
            if await self.db.rows(query, conversation_id, rows[-1].seq) != [(rows[-1].at, rows[-1].checksum)]:
                raise
        if any(row.type == "requested" for row in rows):
            self.notifications.notify(ASKED)

    async def events(self, conversation_id: str, after: int = 0, limit: int | None = None) -> list[Event]:
        return await self.db.read(lambda db: read_log(db, conversation_id, after, limit))

    async def post(self, conversation_id: str, item: str) -> int:
        """Add an item to the inbox, and return its number. Numbers only grow."""

        def work(db: Connection) -> int:
            statement = "INSERT INTO inbox (conversation_id, item) VALUES ($1, $2) RETURNING id"
            try:
                return int(db.execute(statement, (conversation_id, item)).fetchall()[0][0])
            except self.db.conflict as error:
                raise no_such_conversation(conversation_id) from error

        number = await self.db.write(work)
        self.notifications.notify(conversation_id)
        return number

    async def inbox(self, conversation_id: str) -> list[tuple[int, str]]:
        query = "SELECT id, item FROM inbox WHERE conversation_id = $1 ORDER BY id"
        return await self.db.rows(query, conversation_id)

    async def nonempty_inboxes(self) -> set[str]:
        """The conversations whose inboxes are not empty."""
        return set(await self.db.column("SELECT conversation_id FROM inbox"))

    async def put_blob(self, conversation_id: str, data: bytes) -> str:
        """Store data that an event refers to, but is too bulky to hold. Returns its name."""
        name = hashlib.sha256(data).hexdigest()
        statement = "INSERT INTO blobs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        await self.db.change(statement, conversation_id, name, zlib.compress(data, 1))
        return name

    async def blob(self, conversation_id: str, name: str) -> bytes:
        query = "SELECT data FROM blobs WHERE conversation_id = $1 AND hash = $2"
        try:
            return zlib.decompress(next(iter(await self.db.column(query, conversation_id, name)), b""))
        except zlib.error as error:
            raise StoreError(f"A stored file list of conversation {conversation_id} is damaged.") from error

    async def grant(self, workflow_hash: str) -> None:
        await self.db.change("INSERT INTO grants VALUES ($1) ON CONFLICT DO NOTHING", workflow_hash)

    async def is_granted(self, workflow_hash: str) -> bool:
        return bool(await self.db.rows("SELECT 1 FROM grants WHERE hash = $1", workflow_hash))


def _index(db: Connection, conversation_id: str, row: Row) -> None:
    if row.type in OF_RUNS:
        index_run(db, conversation_id, row)
    elif row.type in OF_REQUESTS:
        index_request(db, conversation_id, row)
    elif row.type == "claimed":
        # Until its writer leaves a digest, only the log can tell how it stands.
        db.execute("UPDATE conversations SET settled_at = NULL, at_rest = FALSE WHERE id = $1", [conversation_id])
        db.execute("UPDATE runs SET standing = NULL WHERE conversation_id = $1 AND status IS NULL", [conversation_id])


def read_log(db: Connection, conversation_id: str, after: int = 0, limit: int | None = None) -> list[Event]:
    """The events after number `after`. Raises `DamagedLogError` if one is missing or is not as it was written."""
    events: list[Event] = []
    query = f"SELECT {COLUMNS} FROM events WHERE conversation_id = $1 AND seq > $2 ORDER BY seq LIMIT $3"
    reached = _known_length(db, conversation_id) if not after and limit is None else 0
    rows = db.execute(query, (conversation_id, min(after, _ALL), _ALL if limit is None else limit))
    try:
        for expected, row in enumerate(rows, after + 1):
            if row[0] != expected:
                raise ValueError("it is missing")
            events.append(decode(*row))
        if len(events) < reached and _known_length(db, conversation_id):
            raise ValueError("it is missing")
    except ValueError as error:
        raise DamagedLogError(
            f"The log of conversation {conversation_id} can't be read at event {after + len(events) + 1}: "
            f"{str(error).splitlines()[0]}. Other conversations are not affected."
        ) from error
    return events


def _known_length(db: Connection, conversation_id: str) -> int:
    """How long the log was when a writer last let it go; 0 if the conversation has been deleted."""
    row = db.execute("SELECT digest_seq FROM conversations WHERE id = $1", (conversation_id,)).fetchone()
    return row[0] if row and isinstance(row[0], int) else 0


def _cluster(url: str, home: Path, lease_seconds: float) -> "Cluster":
    with needing_postgres():
        from handrail.store.postgres.cluster import Cluster
    return Cluster(url, home, lease_seconds)


@contextmanager
def needing_postgres() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UsageError("PostgreSQL needs an extra: pip install 'handrail[postgres]'.") from error
