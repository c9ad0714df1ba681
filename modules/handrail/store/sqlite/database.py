"""The store's connection to SQLite. Writes that wait together share one transaction and one fsync."""

import asyncio
import fcntl
import sqlite3
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from handrail.base.errors import HandrailError, StoreError, no_room
from handrail.store.coordination import ASKED, OUTSIDE, Notifications
from handrail.store.database import Connection, Database, T, Work
from handrail.store.database_choice import refuse_if_shared
from handrail.store.sqlite.connection import SQLITE, CommitCounter, SqliteConnection, make_index, migrate

_NO_ROOM = "check the disk's free space and try again"
_NO_ACCESS = "the data folder (HANDRAIL_HOME) must be a folder that you can write to"
_DAMAGED = "it is damaged, so restore it from a backup, or move it away"
# With a damaged schema, SQLite misses a column, or quotes bytes that are no text.
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)
_REMEDIES = {
    **dict.fromkeys((sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR), _DAMAGED),
    **dict.fromkeys((sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM), _NO_ACCESS),
    sqlite3.SQLITE_BUSY: "close the program that keeps it locked and try again",
}

_POLL_SECONDS = 0.05


class SqliteDatabase(Database):
    dialect = SQLITE
    conflict = sqlite3.IntegrityError

    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__()
        self._db: sqlite3.Connection | None = None
        self._commits = CommitCounter(path)
        self._writes: deque[tuple[Work[Any], Future[Any]]] = deque()

    async def read(self, work: Work[T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(lambda: work(self._connection())))
        except _FAILURES as error:
            raise self._failure("read", error) from error

    async def write(self, work: Work[T]) -> T:
        done: Future[T] = Future()
        done.set_running_or_notify_cancel()
        self._writes.append((work, done))
        self._thread.submit(self._flush)
        try:
            return await asyncio.wrap_future(done)
        except _FAILURES as error:
            raise self._failure("write to", error) from error

    async def matching(self, terms: Sequence[str], limit: int) -> list[str]:
        query = """SELECT id FROM search_documents WHERE number IN (
                       SELECT rowid FROM full_text WHERE full_text MATCH $1 ORDER BY rowid DESC LIMIT $2
                   ) ORDER BY number DESC"""
        return await self.column(query, " ".join(f'"{term}"' for term in terms), limit)

    async def verify(self, table: str) -> None:
        [(found,), *_] = await self.rows(f"PRAGMA integrity_check({table})")
        if found != "ok":
            raise StoreError(f"Can't read {self._path} ({found.splitlines()[-1]}): {_DAMAGED}.")

    async def aclose(self) -> None:
        await super().aclose()
        self._commits.close()

    def _flush(self) -> None:
        batch = [self._writes.popleft() for _ in range(len(self._writes))]
        if not batch:
            return
        try:
            with self._connection() as db:
                db.execute("BEGIN IMMEDIATE")
                results = [_attempt(db, work) for work, _ in batch]
                count = self._commits.count(db)
            self._commits.note(count)
        except Exception as error:
            results = [error] * len(batch)
        for (_, done), result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                done.set_exception(result)
            else:
                done.set_result(result)

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            refuse_if_shared(self._path.parent)
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Switching a new database to WAL ignores the busy timeout, so processes take turns to open it.
            with self._path.with_suffix(".lock").open("a") as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                # A migration may have held the lock.
                refuse_if_shared(self._path.parent)
                if not self._path.exists():
                    self._commits.forget()
                    self._path.touch(mode=0o600)
                db = SqliteConnection(self._path, 10, "journal_mode = WAL", "synchronous = FULL")
                migrate(db, str(self._path))
                self._commits.check(db)
                make_index(db)
            self._db = db
        return self._db

    def _failure(self, verb: str, error: Exception) -> StoreError:
        if isinstance(error, UnicodeDecodeError):
            return StoreError(f"Can't {verb} {self._path} (malformed database schema): {_DAMAGED}.")
        cause = error.strerror if isinstance(error, OSError) else error
        remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _NO_ROOM)
        if isinstance(error, OSError) and not no_room(error):
            remedy = _NO_ACCESS
        return StoreError(f"Can't {verb} {self._path} ({cause}): {remedy}.")


def _attempt(db: sqlite3.Connection, work: Work[T]) -> T | HandrailError:
    db.execute("SAVEPOINT one")
    try:
        result: T | HandrailError = work(db)
    except HandrailError as refusal:
        db.execute("ROLLBACK TO one")
        result = refusal
    db.execute("RELEASE one")
    return result


class SqliteNotifications(Notifications):
    """SQLite tells nobody of a change, so one task looks for everybody."""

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
