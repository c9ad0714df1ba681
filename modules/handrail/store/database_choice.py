"""A data folder belongs to one database. These keep a process from working on the other."""

import sqlite3
from contextlib import closing
from pathlib import Path

from handrail.base.errors import StoreError

SQLITE_FILE = "handrail.db"
MARK_FILE = "volume"
"""A folder that has one belongs to PostgreSQL."""


def refuse_if_shared(home: Path) -> None:
    if (home / MARK_FILE).is_file():
        raise StoreError(
            f"The conversations of {home} are in PostgreSQL: set HANDRAIL_DATABASE_URL, or database_url in config.toml."
        )


def refuse_if_unmigrated(home: Path) -> None:
    """For a database that has not been used yet."""
    if not _has_rows(home / SQLITE_FILE):
        return
    if (home / MARK_FILE).is_file():
        raise StoreError(f"{home} was migrated to another database than this empty one: check HANDRAIL_DATABASE_URL.")
    raise StoreError(
        f"{home / SQLITE_FILE} holds data that is not in PostgreSQL: run `handrail migrate`, or move the file away."
    )


def _has_rows(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as db:
            return any(db.execute(f"SELECT 1 FROM {quoted(name)} LIMIT 1").fetchone() for name in table_names(db))
    except sqlite3.Error:
        return True


def table_names(db: sqlite3.Connection) -> list[str]:
    """Without SQLite's own, and those of its full-text index."""
    query = """SELECT name FROM sqlite_master
               WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'full_text*'"""
    return [name for (name,) in db.execute(query)]


def quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)
