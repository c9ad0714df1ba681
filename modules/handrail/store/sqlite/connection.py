"""Connecting to a SQLite file, bringing its schema up to date, and noticing if it has lost commits.

SQLite reads a damaged write-ahead log up to the damage, and an emptied file as a new database, without a word.
Work that was done would then be done again. So the database counts its commits, and a file beside it notes the count
after each. That file is never synced: it may lag, and is ahead only if the database has lost something.
"""

import json
import os
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from handrail.base.errors import StoreError
from handrail.store.schema import VERSION, Dialect, checked_version, creation

SQLITE = Dialect(
    serial="INTEGER PRIMARY KEY AUTOINCREMENT",
    blob="BLOB",
    among="IN (SELECT value FROM json_each({}))",
    indexes="SELECT name FROM sqlite_master WHERE type = 'index' AND tbl_name = $1 AND sql IS NOT NULL",
    first_version=6,
)

# The index of `search_documents`. It is not in `schema.py`, so that a backup holds only plain tables.
_FULL_TEXT = (
    """CREATE VIRTUAL TABLE full_text USING fts5(
           terms, content = search_documents, content_rowid = number, detail = none, columnsize = 0,
           tokenize = "ascii tokenchars '#.,'"
       )""",
    # Going from the latest back, FTS5 decodes whole pages. At the default size, that is most of a search's time.
    "INSERT INTO full_text (full_text, rank) VALUES ('pgsz', 900)",
    """CREATE TRIGGER full_text_added AFTER INSERT ON search_documents BEGIN
           INSERT INTO full_text (rowid, terms) VALUES (NEW.number, NEW.terms);
       END""",
    """CREATE TRIGGER full_text_removed AFTER DELETE ON search_documents BEGIN
           INSERT INTO full_text (full_text, rowid, terms) VALUES ('delete', OLD.number, OLD.terms);
       END""",
    "INSERT INTO full_text (full_text) VALUES ('rebuild')",
)

# SQLite's own table of counters, which no backup or migration copies.
_READ = "SELECT seq FROM sqlite_sequence WHERE name = 'commits'"
_COUNT = "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'commits' RETURNING seq"
_BEGIN = "INSERT INTO sqlite_sequence VALUES ('commits', 1) RETURNING seq"
_NAMES = [str(number) for number in range(1, 33)]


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
        """It takes no lists, which spares each appended event a look at every value."""
        return super().executemany(statement, (dict(zip(_NAMES, row, strict=False)) for row in values))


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


def make_index(db: sqlite3.Connection) -> None:
    """Make the full-text index, if the database lacks it. The caller holds the lock for opening the database."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'full_text'").fetchone():
        with db:
            db.execute("BEGIN IMMEDIATE")
            for statement in _FULL_TEXT:
                db.execute(statement)


class CommitCounter:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._path = database.with_name(f"{database.name}-commits")
        self._file: int | None = None

    def check(self, db: sqlite3.Connection) -> None:
        """Raise `StoreError` if commits were lost. The file is read first, as another process may commit meanwhile."""
        try:
            noted = int(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            return
        found = next((count for (count,) in db.execute(_READ).fetchall() if isinstance(count, int)), 0)
        if found < noted:
            raise StoreError(
                f"{self._database} is damaged or is an older copy: it has {found:,} of the {noted:,} changes that were "
                f"saved. Restore it from a backup, or delete {self._path.name} to go on with what is left, in which "
                "case work that was done may be done again."
            )

    def count(self, db: sqlite3.Connection) -> int:
        """Count the commit, within its transaction, and return the new count."""
        return int((db.execute(_COUNT).fetchall() or db.execute(_BEGIN).fetchall())[0][0])

    def note(self, count: int) -> None:
        """Write the count to the file, after the commit. The commit stands even if this fails."""
        with suppress(OSError):
            if self._file is None:
                self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._file, b"%19d\n" % count, 0)

    def forget(self) -> None:
        """Delete the file, for a database that begins anew."""
        self._path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None
