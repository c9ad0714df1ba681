"""Copying all that one database holds into an empty one, of either kind."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any

from handrail.base.errors import ConflictError, StoreError
from handrail.store.database import Connection
from handrail.store.schema import TABLES, Table

Record = tuple[Any, ...]

_TYPES: dict[str, type] = {"TEXT": str, "FLOAT": float, "BLOB": bytes}
"""Every other column holds an integer."""


class BulkAccess(ABC):
    """A database within one transaction."""

    holds_nul = True
    """Whether its text can hold U+0000."""

    def __init__(self, db: Connection, shown: str) -> None:
        self.db, self.shown = db, shown

    @abstractmethod
    def rows(self, table: Table) -> Generator[Record, None, None]: ...

    @abstractmethod
    def fill(self, table: Table, rows: Iterable[Record]) -> None: ...

    @abstractmethod
    def last_number(self, table: Table) -> int:
        """The highest key that a numbered table has given out. Its row may be gone."""

    @abstractmethod
    def number_after(self, table: Table, last_number: int) -> None:
        """Have a numbered table give out only higher keys from now on."""

    def schedule(self, due: Iterable[tuple[str, float]]) -> None:
        """Say when conversations need a worker. With SQLite a server works that out as it starts."""
        return


def copy(source: BulkAccess, target: BulkAccess) -> dict[str, int]:
    """Copy every table, and read it back to compare. Returns how many rows each table has."""
    for table in TABLES:
        if target.db.execute(f"{table.selection} LIMIT 1").fetchone():
            raise ConflictError(f"The database at {target.shown} holds {table.name} already: use an empty one.")
    counts = {}
    for table in TABLES:
        sent, kept = _Sum(), _Sum()
        with closing(source.rows(table)) as rows:
            target.fill(table, (sent.add(_typed(table, row, source, target)) for row in rows))
        with closing(target.rows(table)) as rows:
            for row in rows:
                kept.add(_typed(table, row, target, target))
        if (sent.count, sent.total) != (kept.count, kept.total):
            raise StoreError(f"The copy of {table.name} in {target.shown} differs from the original, so it was undone.")
        if table.is_numbered:
            target.number_after(table, source.last_number(table))
        counts[table.name] = sent.count
    return counts


class _Sum:
    """A checksum of rows that does not depend on their order."""

    count = total = 0

    def add(self, row: Record) -> Record:
        self.count += 1
        self.total += int.from_bytes(hashlib.sha256(repr(row).encode()).digest())
        return row


def _typed(table: Table, row: Record, source: BulkAccess, target: BulkAccess) -> Record:
    """The row in its columns' types, which a damaged SQLite file may not keep to. A damaged event stays damaged."""
    values, damaged = {}, False
    for (column, definition), value in zip(table.columns.items(), row, strict=True):
        kind = _TYPES.get(definition.partition(" ")[0], int)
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
            value, damaged = value.hex() if kind is str and isinstance(value, bytes) else kind(), True
        values[column] = value
    return tuple((values | {"checksum": -1} if damaged else values).values())
