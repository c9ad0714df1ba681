"""One SQLite connection on a thread of its own. Writes that wait together share one transaction and one fsync."""

import asyncio
import errno
import fcntl
import sqlite3
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from handrail.base.errors import HandrailError, StoreError
from handrail.store.belonging import refuse_if_shared
from handrail.store.database import Database, T, Work
from handrail.store.sqlite.migrations import migrate

_NO_ROOM = "check the disk's free space and try again"
_NO_ACCESS = "the data folder (HANDRAIL_HOME) must be a folder that you can write to"
_REMEDIES = {
    **dict.fromkeys((sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT), "restore it from a backup, or move it away"),
    **dict.fromkeys((sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM), _NO_ACCESS),
    sqlite3.SQLITE_BUSY: "close the program that keeps it locked and try again",
}


class SqliteDatabase(Database):
    conflict = sqlite3.IntegrityError

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._db: sqlite3.Connection | None = None
        self._writes: deque[tuple[Work[Any], Future[Any]]] = deque()

    async def read(self, work: Work[T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(lambda: work(self._connection())))
        except (sqlite3.Error, OSError) as error:
            raise self._failure("read", error) from error

    async def write(self, work: Work[T]) -> T:
        done: Future[T] = Future()
        done.set_running_or_notify_cancel()
        self._writes.append((work, done))
        self._thread.submit(self._flush)
        try:
            return await asyncio.wrap_future(done)
        except (sqlite3.Error, OSError) as error:
            raise self._failure("write to", error) from error

    async def aclose(self) -> None:
        await asyncio.wrap_future(self._thread.submit(lambda: self._db.close() if self._db else None))
        self._thread.shutdown()

    def _flush(self) -> None:
        batch = [self._writes.popleft() for _ in range(len(self._writes))]
        if not batch:
            return
        try:
            with self._connection() as db:
                db.execute("BEGIN IMMEDIATE")
                results = [_attempt(db, work) for work, _ in batch]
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
                    self._path.touch(mode=0o600)
                db = sqlite3.connect(self._path, timeout=10, isolation_level=None)
                for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                    db.execute(f"PRAGMA {pragma}")
                migrate(db)
            # A damaged row must get as far as its checksum.
            db.text_factory = partial(str, encoding="utf-8", errors="replace")
            db.create_function("mentions", 2, _mentions, deterministic=True)
            self._db = db
        return self._db

    def _failure(self, verb: str, error: Exception) -> StoreError:
        cause = error.strerror if isinstance(error, OSError) else error
        remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _NO_ROOM)
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = _NO_ACCESS
        return StoreError(f"Can't {verb} {self._path} ({cause}): {remedy}.")


def _mentions(text: object, words: str) -> bool:
    """SQLite's own LIKE and lower() know only ASCII's cases."""
    return isinstance(text, str) and words in text.casefold()


def _attempt(db: sqlite3.Connection, work: Work[T]) -> T | HandrailError:
    db.execute("SAVEPOINT one")
    try:
        result: T | HandrailError = work(db)
    except HandrailError as refusal:
        db.execute("ROLLBACK TO one")
        result = refusal
    db.execute("RELEASE one")
    return result
