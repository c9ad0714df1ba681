"""A data folder belongs to one database. These keep a process from working on the other."""

import sqlite3
from contextlib import closing
from pathlib import Path

from handrail.base.errors import StoreError
from handrail.store.schema import quoted

SQLITE_FILE = "handrail.db"
MARK_FILE = "volume"
"""A folder that has one belongs to PostgreSQL."""


def read_mark(folder: Path) -> str | None:
    """The mark of the PostgreSQL database that the folder belongs with, if it has one."""
    try:
        return (folder / MARK_FILE).read_text("utf-8-sig", "replace").strip()
    except OSError:
        return None


def refuse_if_shared(home: Path) -> None:
    if (home / MARK_FILE).is_file():
        raise StoreError(
            f"The conversations of {home} are in PostgreSQL: set HANDRAIL_DATABASE_URL, or database_url in config.toml."
        )


def refuse_if_unmigrated(home: Path) -> None:
    """Raise `StoreError` if the folder's SQLite file has data, which a new PostgreSQL database would hide."""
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
    tables = """SELECT name FROM sqlite_master
                WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'full_text*'"""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as db:
            return any(db.execute(f"SELECT 1 FROM {quoted(name)} LIMIT 1").fetchone() for (name,) in db.execute(tables))
    except sqlite3.Error:
        return True
