"""The file that a workspace's checkpoints are stored in: compressed objects, each under the hash of its content.

It is SQLite with a rollback journal, which a kill or a full disk leaves whole, and which works on a shared volume.
"""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Literal

from handrail.base.errors import HandrailError

Kind = Literal["checkpoint", "changes"]

_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS objects (id BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS held (holder TEXT, kind TEXT, id TEXT, PRIMARY KEY (holder, kind, id)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS scans (path BLOB PRIMARY KEY, data BLOB NOT NULL);
PRAGMA user_version = 1;
COMMIT;
"""
_WAIT_SECONDS = 600


class CheckpointError(HandrailError):
    code = "checkpoint"


def id_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


class Objects:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute

    def put(self, data: bytes) -> str:
        key = bytes.fromhex(name := id_of(data))
        if not self._sql("SELECT 1 FROM objects WHERE id = ?", (key,)).fetchone():
            self._sql("INSERT INTO objects VALUES (?, ?)", (key, zlib.compress(data, 1)))
        return name

    def get(self, name: str) -> bytes:
        row = self._sql("SELECT data FROM objects WHERE id = ?", (bytes.fromhex(name),)).fetchone()
        if row is None or id_of(data := zlib.decompress(row[0])) != name:
            raise CheckpointError(f"Checkpoint data {name} is missing or damaged. Restore it from a backup.")
        return data

    def hold(self, holder: str, kind: Kind, name: str) -> None:
        self._sql("INSERT OR IGNORE INTO held VALUES (?, ?, ?)", (holder, kind, name))

    def has_tables(self) -> bool:
        return bool(self._sql("PRAGMA user_version").fetchone()[0])

    def holders(self) -> set[str]:
        return {holder for (holder,) in self._sql("SELECT DISTINCT holder FROM held")}

    def release(self, holders: Iterable[str]) -> list[tuple[Kind, str]]:
        """Drop all that these holders hold, and return what others still hold."""
        for holder in holders:
            self._sql("DELETE FROM held WHERE holder = ?", (holder,))
        return self._sql("SELECT DISTINCT kind, id FROM held").fetchall()

    def keep_only(self, names: set[str]) -> None:
        unused = [row for row in self._sql("SELECT id FROM objects") if row[0].hex() not in names]
        for row in unused:
            self._sql("DELETE FROM objects WHERE id = ?", row)

    def last_scan(self, folder: str) -> bytes | None:
        row = self._sql("SELECT data FROM scans WHERE path = ?", (os.fsencode(folder),)).fetchone()
        return row[0] if row else None

    def remember_scan(self, folder: str, data: bytes) -> None:
        self._sql("INSERT OR REPLACE INTO scans VALUES (?, ?)", (os.fsencode(folder), data))

    def scans(self) -> Iterator[tuple[str, bytes]]:
        return ((os.fsdecode(path), data) for path, data in self._sql("SELECT path, data FROM scans"))

    def forget_scan(self, folder: str) -> None:
        self._sql("DELETE FROM scans WHERE path = ?", (os.fsencode(folder),))


@contextmanager
def open_objects(path: Path, *, write: bool = False) -> Iterator[Objects]:
    """One transaction. Only a writer makes the file, and writers must take turns."""
    try:
        if write and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
        with _connected(path) as connection:
            if write:
                if not connection.execute("PRAGMA user_version").fetchone()[0]:
                    connection.executescript(f"PRAGMA auto_vacuum = FULL;{_SCHEMA}")
                connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Objects(connection)
            connection.execute("COMMIT")
    except (sqlite3.Error, zlib.error, OSError) as error:
        raise CheckpointError(f"Can't {'write' if write else 'read'} the checkpoints in {path}: {error}.") from error


def holders_of(path: Path) -> set[str]:
    """Who holds something in the file. Nobody does if its first writer was killed."""
    with open_objects(path) as objects:
        return objects.holders() if objects.has_tables() else set()


def copy_objects(path: Path, target: Path) -> None:
    """Copy the file as it is between two transactions. Writers wait meanwhile."""
    try:
        with _connected(path) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
    except sqlite3.Error as error:
        raise CheckpointError(f"Can't copy the checkpoints in {path}: {error}.") from error


def _connected(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    return closing(
        sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", _WAIT_SECONDS, isolation_level=None, uri=True)
    )
