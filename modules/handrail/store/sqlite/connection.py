"""Connecting to a SQLite file, and bringing its schema up to date."""

import json
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

from handrail.store.schema import VERSION, Dialect, checked_version, creation

SQLITE = Dialect(
    serial="INTEGER PRIMARY KEY AUTOINCREMENT",
    blob="BLOB",
    among="IN (SELECT value FROM json_each({}))",
    indexes="SELECT name FROM sqlite_master WHERE type = 'index' AND tbl_name = $1 AND sql IS NOT NULL",
    first_version=6,
)


class SqliteConnection(sqlite3.Connection):
    """To SQLite, `$1` is a mark with the name `1`, so values are bound by name. A list is bound as JSON."""

    def __init__(self, path: Path, timeout: float, *pragmas: str) -> None:
        super().__init__(path, timeout=timeout, isolation_level=None)
        # A damaged row must get as far as its checksum.
        self.text_factory = partial(str, encoding="utf-8", errors="replace")
        for pragma in (*pragmas, "foreign_keys = ON"):
            self.execute(f"PRAGMA {pragma}")

    def execute(self, statement: str, values: Any = (), /) -> sqlite3.Cursor:
        return super().execute(statement, values and _named(values))

    def executemany(self, statement: str, values: Any, /) -> sqlite3.Cursor:
        return super().executemany(statement, map(_named, values))


def _named(values: Any) -> dict[str, Any]:
    return {str(number): json.dumps(it) if type(it) is list else it for number, it in enumerate(values, 1)}


def migrate(db: SqliteConnection, shown: str) -> None:
    """Make the schema or bring it up to date, wholly or not at all."""
    if _version(db, shown) == VERSION:
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another process may have been first.
        if (version := _version(db, shown)) == 0:
            for statement in creation(SQLITE):
                db.execute(statement)
        elif version < VERSION:
            from handrail.store.migration import upgrade

            upgrade(db, SQLITE)
        db.execute(f"PRAGMA user_version = {VERSION}")


def _version(db: SqliteConnection, shown: str) -> int:
    return checked_version(db.execute("PRAGMA user_version").fetchone()[0], SQLITE, shown)
