"""A PostgreSQL database as a whole, to be copied from or into."""

import secrets
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from handrail.base.errors import BusyError
from handrail.base.files import replace_file
from handrail.store.copying import BulkAccess, Table, Values, tables
from handrail.store.database_choice import MARK_FILE, quoted
from handrail.store.postgres.connection import Address, Translating
from handrail.store.postgres.migrations import migrate


class BulkPostgres(BulkAccess):
    holds_nul = False

    def __init__(self, raw: psycopg.Connection[Any], shown: str) -> None:
        self.db, self.shown, self._raw = Translating(raw), shown, raw

    def rows(self, table: Table) -> Generator[Values, None, None]:
        with self._raw.cursor(name=table.name) as cursor:
            cursor.execute(f"{table.selection} ORDER BY {quoted(*table.key) or 1}".encode())
            yield from cursor

    def fill(self, table: Table, rows: Iterable[Values]) -> None:
        statement = f"COPY {quoted(table.name)} ({quoted(*table.columns)}) FROM STDIN"
        with self._raw.cursor().copy(statement.encode()) as stream:
            for row in rows:
                stream.write_row(row)

    def last_number(self, table: Table) -> int:
        counted = self._sequence(table)
        return int(self.db.execute(f"SELECT last_value FROM {counted}").fetchone()[0]) if counted else 0

    def count_on(self, table: Table, last_number: int) -> None:
        if counted := self._sequence(table):
            (highest,) = self.db.execute(f"SELECT max({quoted(*table.key)}) FROM {quoted(table.name)}").fetchone()
            # Unlike `setval`, this is undone with the transaction.
            self.db.execute(f"ALTER SEQUENCE {counted} RESTART WITH {max(highest or 0, last_number) + 1}")

    def plan(self, due: Iterable[tuple[str, float]]) -> None:
        self.db.executemany("INSERT INTO due (conversation_id, at) VALUES (?, ?)", list(due))

    def _sequence(self, table: Table) -> str | None:
        query = "SELECT pg_get_serial_sequence(?, ?)"
        return self.db.execute(query, (quoted(table.name), *table.key)).fetchone()[0] if len(table.key) == 1 else None


@contextmanager
def snapshot(url: str) -> Iterator[BulkPostgres]:
    """As it is now, whatever others write meanwhile."""
    with _transaction(address := Address(url)) as db:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        db.execute("SELECT 1")
        yield BulkPostgres(db, address.shown)


@contextmanager
def exclusive(url: str, home: Path) -> Iterator[BulkPostgres]:
    """At the end it belongs with `home`. After an error it is as it was, with no tables if it had none."""
    path, mark, marked = home / MARK_FILE, secrets.token_hex(16), False
    former = path.read_text("utf-8", "replace") if path.exists() else None
    try:
        with _transaction(address := Address(url)) as db:
            migrate(db, address)
            if user := db.execute("SELECT name FROM live_processes").fetchone():
                raise BusyError(f"The database at {address.shown} is in use by {user[0]}: use an empty one.")
            db.execute(f"LOCK TABLE volume, {quoted(*(table.name for table in tables()))}".encode())
            yield BulkPostgres(db, address.shown)
            db.execute("DELETE FROM volume")
            db.execute("INSERT INTO volume VALUES (%s)", (mark,))
            db.execute(f"ANALYZE {quoted(*(table.name for table in tables()))}".encode())
            # Before the commit, so that there is no moment at which both databases would be accepted.
            replace_file(path, mark + "\n")
            marked = True
    except BaseException:
        if marked:
            path.unlink() if former is None else replace_file(path, former)
        raise


@contextmanager
def _transaction(address: Address) -> Iterator[psycopg.Connection[Any]]:
    try:
        with address.connect() as db:
            db.execute("SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0")
            db.execute("SET extra_float_digits = 3")
            with db.transaction():
                yield db
    except psycopg.Error as error:
        raise address.failure(error) from error
