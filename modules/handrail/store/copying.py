"""Copying all that one database holds into an empty one, of either kind."""

import hashlib
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import cache
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from handrail.base.errors import ConflictError, StoreError
from handrail.store.database import Connection
from handrail.store.database_choice import quoted, table_names
from handrail.store.sqlite.migrations import migrate

Values = tuple[Any, ...]

_TYPES: dict[str, type] = {"TEXT": str, "INTEGER": int, "BOOLEAN": int, "REAL": float, "FLOAT": float, "BLOB": bytes}


class Table(NamedTuple):
    name: str
    columns: dict[str, type]
    key: tuple[str, ...]

    @property
    def selection(self) -> str:
        return f"SELECT {quoted(*self.columns)} FROM {quoted(self.name)}"


class BulkAccess(ABC):
    """A database within one transaction."""

    db: Connection
    shown: str
    holds_nul = True

    @abstractmethod
    def rows(self, table: Table) -> Generator[Values, None, None]: ...

    @abstractmethod
    def fill(self, table: Table, rows: Iterable[Values]) -> None: ...

    @abstractmethod
    def last_number(self, table: Table) -> int:
        """The highest that the table has given out, if it keeps count. Its row may be gone."""

    @abstractmethod
    def count_on(self, table: Table, last_number: int) -> None: ...

    def plan(self, due: Iterable[tuple[str, float]]) -> None:
        """Say when conversations need a worker. With SQLite a server works that out as it starts."""
        return


@cache
def tables() -> list[Table]:
    """Those that last, each after the ones that it refers to. They are the ones that SQLite has."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db)
        found, needs = {}, {}
        for name in table_names(db):
            columns = db.execute("SELECT name, type, pk FROM pragma_table_info(?)", (name,)).fetchall()
            key = tuple(column for column, _, place in sorted(columns, key=lambda it: it[2]) if place)
            found[name] = Table(name, {column: _TYPES[kind] for column, kind, _ in columns}, key)
            needs[name] = {row[2] for row in db.execute("SELECT * FROM pragma_foreign_key_list(?)", (name,))} - {name}
    return [found[name] for name in TopologicalSorter(needs).static_order()]


def copy(source: BulkAccess, target: BulkAccess) -> dict[str, int]:
    """Each table is read back and compared. Returns how many rows each has."""
    for table in tables():
        if target.db.execute(f"{table.selection} LIMIT 1").fetchone():
            raise ConflictError(f"The database at {target.shown} holds {table.name} already: use an empty one.")
    counts = {}
    for table in tables():
        sent, kept = _Sum(), _Sum()
        with closing(source.rows(table)) as rows:
            target.fill(table, (sent.add(_fitted(table, row, source, target)) for row in rows))
        with closing(target.rows(table)) as rows:
            for row in rows:
                kept.add(_fitted(table, row, target, target))
        if (sent.count, sent.total) != (kept.count, kept.total):
            raise StoreError(f"The copy of {table.name} in {target.shown} differs from the original, so it was undone.")
        target.count_on(table, source.last_number(table))
        counts[table.name] = sent.count
    return counts


class _Sum:
    """Of rows, in any order."""

    count = total = 0

    def add(self, row: Values) -> Values:
        self.count += 1
        self.total += int.from_bytes(hashlib.sha256(repr(row).encode()).digest())
        return row


def _fitted(table: Table, row: Values, source: BulkAccess, target: BulkAccess) -> Values:
    """In a damaged SQLite file any column may hold anything. An event like that stays one that fails its checksum."""
    values, spoilt = {}, False
    for (column, kind), value in zip(table.columns.items(), row, strict=True):
        if kind in (int, float) and isinstance(value, int | float) and (kind is float or value % 1 == 0):
            value = kind(value)
        elif kind is str and isinstance(value, str):
            value = value if target.holds_nul else value.replace("\0", "\ufffd")
        elif kind is bytes and isinstance(value, str):
            value = value.encode()
        elif not (value is None or isinstance(value, kind)):
            if table.name != "events" or column in table.key:
                raise StoreError(
                    f"A value of {table.name}.{column} in {source.shown} is damaged: mend or delete its row."
                )
            value, spoilt = value.hex() if kind is str and isinstance(value, bytes) else kind(), True
        values[column] = value
    return tuple((values | {"checksum": -1} if spoilt else values).values())
