"""SQLite reads a damaged write-ahead log up to the damage, and an emptied file as a new database, without a word.

Work that was done would then be done again. So the database counts its commits, and a file beside it notes the count
after each. That file is never synced: it may lag, and is ahead only if the database has lost something.
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from handrail.base.errors import StoreError

# SQLite's own table of counters, which no backup or migration copies.
_READ = "SELECT seq FROM sqlite_sequence WHERE name = 'commits'"
_COUNT = "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'commits' RETURNING seq"
_BEGIN = "INSERT INTO sqlite_sequence VALUES ('commits', 1) RETURNING seq"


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
