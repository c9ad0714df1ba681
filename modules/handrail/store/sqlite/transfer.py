"""A SQLite file as a whole, to be copied from or into."""

import fcntl
import sqlite3
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from handrail.base.errors import BusyError, StoreError
from handrail.store.copying import BulkAccess, Record
from handrail.store.schema import Table, quoted
from handrail.store.sqlite.connection import CommitCounter, SqliteConnection, migrate

_LOCK_SECONDS = 0.5
"""How long to wait for a lock: long enough for a hook to finish."""


class BulkSqlite(BulkAccess):
    def rows(self, table: Table) -> Generator[Record, None, None]:
        # Taken in here, or a fault of this file's would be laid at the other's door.
        with _reported(self.shown):
            yield from self.db.execute(table.selection)

    def fill(self, table: Table, rows: Iterable[Record]) -> None:
        marks = ", ".join(f"${it + 1}" for it in range(len(table.columns)))
        self.db.executemany(f"INSERT INTO {table.name} ({quoted(*table.columns)}) VALUES ({marks})", rows)

    def last_number(self, table: Table) -> int:
        query = "SELECT CAST(coalesce(max(seq), 0) AS INTEGER) FROM sqlite_sequence WHERE name = $1"
        return int(self.db.execute(query, (table.name,)).fetchone()[0])

    def number_after(self, table: Table, last_number: int) -> None:
        if last_number > self.last_number(table):
            self.db.execute("DELETE FROM sqlite_sequence WHERE name = $1", (table.name,))
            self.db.execute("INSERT INTO sqlite_sequence VALUES ($1, $2)", (table.name, last_number))


@contextmanager
def snapshot(path: Path) -> Iterator[BulkSqlite]:
    """The database as it is now, whatever others write meanwhile."""
    with _opened(path, str(path), "BEGIN") as bulk:
        bulk.db.execute("SELECT 1 FROM conversations").fetchone()
        yield bulk


@contextmanager
def exclusive(path: Path) -> Iterator[BulkSqlite]:
    """The database, locked. Raises `BusyError` if any process has it open; a process that comes later waits."""
    with path.with_suffix(".lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with _opened(path, str(path), "BEGIN EXCLUSIVE", "locking_mode = EXCLUSIVE") as bulk:
            yield bulk


def scratch(path: Path, shown: str) -> AbstractContextManager[BulkSqlite]:
    """The database in a backup, which may have come from anywhere, and so may hold no view or trigger."""
    return _opened(path, shown, "BEGIN", "trusted_schema = OFF", "synchronous = OFF", checked=True)


@contextmanager
def _opened(path: Path, shown: str, begin: str, *pragmas: str, checked: bool = False) -> Iterator[BulkSqlite]:
    if not path.exists():
        CommitCounter(path).forget()
        path.touch(mode=0o600)
    with _reported(shown), closing(SqliteConnection(path, _LOCK_SECONDS, *pragmas)) as db:
        code = "SELECT 1 FROM sqlite_master WHERE type NOT IN ('table', 'index') OR NOT rootpage"
        if checked and db.execute(code).fetchone():
            raise sqlite3.DatabaseError("Handrail did not make it")
        migrate(db, shown)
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
