"""A SQLite file as a whole, to be copied from or into."""

import fcntl
import sqlite3
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from handrail.base.errors import BusyError, StoreError
from handrail.store.copying import BulkAccess, Table, Values
from handrail.store.database_choice import quoted
from handrail.store.sqlite.commit_counter import CommitCounter
from handrail.store.sqlite.migrations import MIGRATIONS, migrate

VERSION = len(MIGRATIONS)
_PATIENCE_SECONDS = 0.5
"""Long enough for a hook to finish."""


class BulkSqlite(BulkAccess):
    def __init__(self, db: sqlite3.Connection, shown: str) -> None:
        self.db, self.shown = db, shown

    def rows(self, table: Table) -> Generator[Values, None, None]:
        # Taken in here, or a fault of this file's would be laid at the other's door.
        with _reported(self.shown):
            yield from self.db.execute(table.selection)

    def fill(self, table: Table, rows: Iterable[Values]) -> None:
        marks = ", ".join("?" * len(table.columns))
        self.db.executemany(f"INSERT INTO {quoted(table.name)} ({quoted(*table.columns)}) VALUES ({marks})", rows)

    def last_number(self, table: Table) -> int:
        query = "SELECT CAST(coalesce(max(seq), 0) AS INTEGER) FROM sqlite_sequence WHERE name = ?"
        return int(self.db.execute(query, (table.name,)).fetchone()[0])

    def count_on(self, table: Table, last_number: int) -> None:
        if last_number > self.last_number(table):
            self.db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table.name,))
            self.db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table.name, last_number))


@contextmanager
def snapshot(path: Path) -> Iterator[BulkSqlite]:
    """As it is now, whatever others write meanwhile."""
    with _opened(path, str(path), "BEGIN") as bulk:
        bulk.db.execute("SELECT 1 FROM conversations").fetchone()
        yield bulk


@contextmanager
def exclusive(path: Path) -> Iterator[BulkSqlite]:
    """Raises `BusyError` if any process has the file open. One that comes later waits."""
    with path.with_suffix(".lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with _opened(path, str(path), "BEGIN EXCLUSIVE", "locking_mode = EXCLUSIVE") as bulk:
            yield bulk


@contextmanager
def scratch(path: Path, shown: str) -> Iterator[BulkSqlite]:
    """A scratch file. It may have come from anywhere."""
    with _opened(path, shown, "BEGIN", "trusted_schema = OFF", "synchronous = OFF", checked=True) as bulk:
        yield bulk


@contextmanager
def _opened(path: Path, shown: str, begin: str, *pragmas: str, checked: bool = False) -> Iterator[BulkSqlite]:
    if not path.exists():
        CommitCounter(path).forget()
        path.touch(mode=0o600)
    with _reported(shown), closing(sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None)) as db:
        for pragma in (*pragmas, "foreign_keys = ON"):
            db.execute(f"PRAGMA {pragma}")
        code = "SELECT 1 FROM sqlite_master WHERE type NOT IN ('table', 'index') OR NOT rootpage"
        if checked and (db.execute(code).fetchone() or db.execute("PRAGMA user_version").fetchone()[0] < 0):
            raise sqlite3.DatabaseError("Handrail did not make it")
        migrate(db)
        db.text_factory = partial(str, encoding="utf-8", errors="replace")
        with db:
            db.execute(begin)
            yield BulkSqlite(db, shown)


@contextmanager
def _reported(shown: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            raise BusyError(f"{shown} is in use: stop every server, chat and run of this data folder first.") from error
        raise StoreError(f"Can't use the database in {shown} ({error}).") from error
