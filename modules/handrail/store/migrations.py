"""The database's schema, as numbered steps. A released step is never edited: add another."""

import sqlite3

from handrail.base.errors import StoreError

MIGRATIONS: list[str] = [
    """
    CREATE TABLE conversations (
        id TEXT PRIMARY KEY,
        workspace TEXT NOT NULL,
        created_at REAL NOT NULL,
        digest TEXT,
        digest_seq INTEGER
    );
    CREATE TABLE events (
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        at REAL NOT NULL,
        type TEXT NOT NULL,
        version INTEGER NOT NULL,
        data TEXT NOT NULL,
        checksum INTEGER NOT NULL,
        PRIMARY KEY (conversation_id, seq)
    );
    CREATE TABLE inbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        item TEXT NOT NULL
    );
    CREATE INDEX inbox_by_conversation ON inbox (conversation_id);
    CREATE TABLE blobs (
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        hash TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (conversation_id, hash)
    );
    CREATE TABLE grants (hash TEXT PRIMARY KEY)
    """,
    """
    ALTER TABLE conversations ADD COLUMN owner TEXT;
    ALTER TABLE conversations ADD COLUMN title TEXT;
    CREATE INDEX conversations_by_owner ON conversations (owner);
    CREATE TABLE users (name TEXT PRIMARY KEY COLLATE NOCASE, token_hash TEXT UNIQUE, added_at REAL NOT NULL);
    CREATE TABLE receipts (
        owner TEXT NOT NULL,
        key TEXT NOT NULL,
        at REAL NOT NULL,
        fingerprint TEXT NOT NULL,
        status INTEGER NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (owner, key)
    );
    CREATE INDEX receipts_by_age ON receipts (at)
    """,
    """
    CREATE TABLE effects (key TEXT PRIMARY KEY, attempt TEXT NOT NULL, result TEXT)
    """,
]


def migrate(db: sqlite3.Connection) -> None:
    """Bring the database up to date, all steps or none."""
    if _version(db) == len(MIGRATIONS):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another process may have been first.
        for step in MIGRATIONS[_version(db) :]:
            for statement in step.split(";"):
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _version(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StoreError("The data folder was written by a newer Handrail. Upgrade Handrail to open it.")
    return version
