"""A PostgreSQL database as a whole, to be copied from or into."""

import secrets
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from handrail.base.errors import BusyError
from handrail.base.files import replace_file
from handrail.store.copying import BulkAccess, Record
from handrail.store.database_choice import MARK_FILE, read_mark
from handrail.store.postgres.connection import Address, PostgresConnection, migrate
from handrail.store.schema import TABLES, Table, quoted

_NAMES = ", ".join(table.name for table in TABLES)


class BulkPostgres(BulkAccess):
    holds_nul = False
    db: PostgresConnection

    def rows(self, table: Table) -> Generator[Record, None, None]:
        with self.db.cursor(name=table.name) as cursor:
            cursor.execute(f"{table.selection} ORDER BY {quoted(*table.key)}")
            yield from cursor

    def fill(self, table: Table, rows: Iterable[Record]) -> None:
        statement = f"COPY {table.name} ({quoted(*table.columns)}) FROM STDIN"
        with self.db.cursor().copy(statement) as stream:
            for row in rows:
                stream.write_row(row)

    def last_number(self, table: Table) -> int:
        return int(self.db.execute(f"SELECT last_value FROM {_sequence(table)}").fetchall()[0][0])

    def number_after(self, table: Table, last_number: int) -> None:
        [(highest,)] = self.db.execute(f"SELECT max({table.key[0]}) FROM {table.name}")
        # Unlike `setval`, this is undone with the transaction.
        self.db.execute(f"ALTER SEQUENCE {_sequence(table)} RESTART WITH {max(highest or 0, last_number) + 1}")

    def schedule(self, due: Iterable[tuple[str, float]]) -> None:
        self.db.executemany("INSERT INTO due (conversation_id, at) VALUES ($1, $2)", list(due))


def _sequence(table: Table) -> str:
    return f"{table.name}_{table.key[0]}_seq"


@contextmanager
def snapshot(url: str) -> Iterator[BulkPostgres]:
    """The database as it is now, whatever others write meanwhile."""
    with _transaction(address := Address(url)) as db:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        db.execute("SELECT 1")
        yield BulkPostgres(db, address.shown)


@contextmanager
def exclusive(url: str, home: Path) -> Iterator[BulkPostgres]:
    """The database, locked for filling. It then belongs with `home`, or after an error is just as it was."""
    path, mark, marked = home / MARK_FILE, secrets.token_hex(16), False
    former = read_mark(home)
    try:
        with _transaction(address := Address(url)) as db:
            migrate(db, address.shown)
            if user := db.execute("SELECT name FROM live_processes").fetchone():
                raise BusyError(f"The database at {address.shown} is in use by {user[0]}: use an empty one.")
            db.execute(f"LOCK TABLE volume, {_NAMES}")
            yield BulkPostgres(db, address.shown)
            db.execute("DELETE FROM volume")
            db.execute("INSERT INTO volume VALUES ($1)", (mark,))
            db.execute(f"ANALYZE {_NAMES}")
            # Before the commit, so that there is no moment at which both databases would be accepted.
            replace_file(path, mark + "\n")
            marked = True
    except BaseException:
        if marked:
            path.unlink() if former is None else replace_file(path, former + "\n")
        raise


@contextmanager
def _transaction(address: Address) -> Iterator[PostgresConnection]:
    try:
        with address.connect() as db:
            db.execute("SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0")
            db.execute("SET extra_float_digits = 3")
            with db.transaction():
                yield db
    except psycopg.Error as error:
        raise address.failure(error) from error
