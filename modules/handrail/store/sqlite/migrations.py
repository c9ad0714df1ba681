"""The database's schema, as numbered steps. A released step is never edited: add another."""

import sqlite3

from handrail.base.errors import StoreError
from handrail.store.decisions import DECISIONS_STEP, record_old_decisions
from handrail.store.indexing import index_old_logs
from handrail.store.listing_schema import LISTING_STEP
from handrail.store.run_list_schema import RUN_LIST_STEP
from handrail.store.search_schema import SEARCH_STEP

_ADDS_INDEXES = 3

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
    CREATE TABLE effects (key TEXT PRIMARY KEY, attempt TEXT NOT NULL, result TEXT);
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        owner TEXT,
        workflow TEXT NOT NULL,
        revision INTEGER NOT NULL,
        parent TEXT,
        started_at REAL NOT NULL,
        status TEXT,
        reason TEXT,
        ended_at REAL
    );
    CREATE INDEX runs_by_conversation ON runs (conversation_id);
    CREATE INDEX runs_by_owner ON runs (owner);
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        owner TEXT,
        workflow TEXT,
        at REAL NOT NULL,
        approvers TEXT,
        barred TEXT NOT NULL,
        announced INTEGER NOT NULL DEFAULT 0,
        request TEXT NOT NULL
    );
    CREATE INDEX requests_by_conversation ON requests (conversation_id);
    CREATE INDEX requests_for_approvers ON requests (number, approvers, barred, owner) WHERE approvers IS NOT NULL;
    CREATE INDEX requests_unannounced ON requests (number) WHERE NOT announced;
    CREATE TABLE links (
        hash TEXT PRIMARY KEY,
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        request_id TEXT NOT NULL,
        user TEXT NOT NULL,
        sent INTEGER NOT NULL,
        made_at REAL NOT NULL,
        expires_at REAL NOT NULL
    );
    CREATE INDEX links_by_request ON links (conversation_id, request_id, user);
    CREATE INDEX links_by_age ON links (expires_at);
    CREATE TABLE deliveries (
        id TEXT PRIMARY KEY,
        request_id TEXT NOT NULL REFERENCES requests (id) ON DELETE CASCADE,
        user TEXT NOT NULL,
        multi_user INTEGER NOT NULL,
        tries INTEGER NOT NULL DEFAULT 0,
        due_at REAL NOT NULL
    );
    CREATE INDEX deliveries_by_request ON deliveries (request_id);
    CREATE INDEX deliveries_by_time ON deliveries (multi_user, due_at)
    """,
    LISTING_STEP,
    """
    CREATE TABLE spending (
        owner TEXT NOT NULL,
        day INTEGER NOT NULL,
        tab TEXT NOT NULL,
        cost REAL NOT NULL,
        PRIMARY KEY (owner, day, tab)
    ) WITHOUT ROWID
    """,
    """
    CREATE TABLE tallies (
        conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        form INTEGER NOT NULL,
        data TEXT NOT NULL
    );
    CREATE INDEX runs_by_start ON runs (started_at)
    """,
    SEARCH_STEP.format(counter="INTEGER"),
    """
    ALTER TABLE effects ADD COLUMN at REAL;
    ALTER TABLE effects ADD COLUMN arguments TEXT
    """,
    RUN_LIST_STEP,
    DECISIONS_STEP,
    """
    ALTER TABLE effects ADD COLUMN workspace TEXT;
    ALTER TABLE effects ADD COLUMN action TEXT;
    UPDATE effects SET workspace = (
        SELECT c.workspace FROM runs r JOIN conversations c ON c.id = r.conversation_id
        WHERE r.id = substr(attempt, 1, instr(attempt || ':', ':') - 1)
    )
    """,
]


def migrate(db: sqlite3.Connection) -> None:
    """Bring the database up to date, all steps or none."""
    if _version(db) == len(MIGRATIONS):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another process may have been first.
        version = _version(db)
        for step in MIGRATIONS[version:]:
            for statement in step.split(";"):
                db.execute(statement)
        _read_old_logs(db, version)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _read_old_logs(db: sqlite3.Connection, version: int) -> None:
    """Fill the tables that the database did not have yet."""
    db.text_factory = lambda data: data.decode(errors="replace")
    try:
        if version < _ADDS_INDEXES:
            index_old_logs(db)
        elif DECISIONS_STEP in MIGRATIONS[version:]:
            record_old_decisions(db)
    finally:
        db.text_factory = str


def _version(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StoreError("The data folder was written by a newer Handrail. Upgrade Handrail to open it.")
    return version
