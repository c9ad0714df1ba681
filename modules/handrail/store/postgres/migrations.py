"""PostgreSQL's schema, as numbered steps. A released step is never edited: add another.

The tables that SQLite has too must have the same columns in both. Procrastinate's tables hold nothing that lasts.
"""

from typing import Any

import psycopg

from handrail.base.errors import StoreError
from handrail.store.decisions import DECISIONS_STEP, record_old_decisions
from handrail.store.listing_schema import LISTING_STEP
from handrail.store.postgres.connection import Address, Translating
from handrail.store.postgres.full_text import FULL_TEXT
from handrail.store.run_list_schema import RUN_LIST_STEP
from handrail.store.search_schema import SEARCH_STEP

_TURN = 0x68616E64

_KEPT = """
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    created_at FLOAT NOT NULL,
    digest TEXT,
    digest_seq INTEGER,
    owner TEXT,
    title TEXT
);
CREATE INDEX ON conversations (owner);
CREATE TABLE events (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    at FLOAT NOT NULL,
    type TEXT NOT NULL,
    version INTEGER NOT NULL,
    data TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    PRIMARY KEY (conversation_id, seq)
);
CREATE TABLE inbox (
    id BIGSERIAL PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    item TEXT NOT NULL
);
CREATE INDEX ON inbox (conversation_id);
CREATE TABLE blobs (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    hash TEXT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (conversation_id, hash)
);
CREATE TABLE grants (hash TEXT PRIMARY KEY);
CREATE TABLE users (name TEXT PRIMARY KEY, token_hash TEXT UNIQUE, added_at FLOAT NOT NULL);
CREATE UNIQUE INDEX ON users (lower(name));
CREATE TABLE receipts (
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    at FLOAT NOT NULL,
    fingerprint TEXT NOT NULL,
    status INTEGER NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE INDEX ON receipts (at);
CREATE TABLE effects (key TEXT PRIMARY KEY, attempt TEXT NOT NULL, result TEXT);
CREATE TABLE runs (
    number BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    owner TEXT,
    workflow TEXT NOT NULL,
    revision INTEGER NOT NULL,
    parent TEXT,
    started_at FLOAT NOT NULL,
    status TEXT,
    reason TEXT,
    ended_at FLOAT
);
CREATE INDEX ON runs (conversation_id);
CREATE INDEX ON runs (owner, number);
CREATE TABLE requests (
    number BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    owner TEXT,
    workflow TEXT,
    at FLOAT NOT NULL,
    approvers TEXT,
    barred TEXT NOT NULL,
    announced BOOLEAN NOT NULL DEFAULT FALSE,
    request TEXT NOT NULL
);
CREATE INDEX ON requests (conversation_id);
CREATE INDEX ON requests (number) WHERE approvers IS NOT NULL;
CREATE INDEX ON requests (number) WHERE NOT announced;
CREATE TABLE links (
    hash TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    request_id TEXT NOT NULL,
    "user" TEXT NOT NULL,
    sent BOOLEAN NOT NULL,
    made_at FLOAT NOT NULL,
    expires_at FLOAT NOT NULL
);
CREATE INDEX ON links (conversation_id, request_id, "user");
CREATE INDEX ON links (expires_at);
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    request_id TEXT NOT NULL REFERENCES requests (id) ON DELETE CASCADE,
    "user" TEXT NOT NULL,
    multi_user BOOLEAN NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    due_at FLOAT NOT NULL
);
CREATE INDEX ON deliveries (request_id);
CREATE INDEX ON deliveries (multi_user, due_at);
"""

_OF_PROCESSES = """
CREATE TABLE volume (mark TEXT NOT NULL);
CREATE TABLE processes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    works BOOLEAN NOT NULL,
    folders TEXT[] NOT NULL,
    lease INTERVAL NOT NULL,
    seen_at TIMESTAMPTZ NOT NULL
);
-- Nobody could be seen while the database was down, so the time counts from its start.
CREATE VIEW live_processes AS
    SELECT * FROM processes WHERE greatest(seen_at, pg_postmaster_start_time()) + lease > now();
CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    process TEXT NOT NULL REFERENCES processes ON DELETE CASCADE,
    token TEXT NOT NULL,
    drafts TEXT
);
CREATE TABLE due (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    at FLOAT,
    not_before FLOAT NOT NULL DEFAULT 0
);
CREATE INDEX ON due (at);

CREATE FUNCTION ring() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('handrail', TG_TABLE_NAME || ' ' || (to_jsonb(coalesce(NEW, OLD)) ->> TG_ARGV[0]));
    RETURN NULL;
END $$;
CREATE FUNCTION ring_events() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('handrail', 'events ' || conversation_id) FROM (SELECT DISTINCT conversation_id FROM added) a;
    RETURN NULL;
END $$;
CREATE TRIGGER ring AFTER INSERT ON events REFERENCING NEW TABLE AS added EXECUTE FUNCTION ring_events();
CREATE TRIGGER ring AFTER INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION ring('conversation_id');
CREATE TRIGGER ring AFTER INSERT ON requests FOR EACH ROW EXECUTE FUNCTION ring('conversation_id');
CREATE TRIGGER ring AFTER DELETE OR UPDATE OF title ON conversations FOR EACH ROW EXECUTE FUNCTION ring('id');
CREATE TRIGGER ring AFTER INSERT OR DELETE ON leases FOR EACH ROW EXECUTE FUNCTION ring('name');
CREATE TRIGGER ring AFTER INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION ring('name');
"""

# Functions that the shared queries take from SQLite. Its JSON may hold an escaped U+0000, which PostgreSQL's may not.
_AS_IN_SQLITE = r"""
CREATE FUNCTION json_each(list TEXT) RETURNS TABLE (value TEXT) LANGUAGE sql IMMUTABLE ROWS 20
    AS 'SELECT json_array_elements_text(list::json)';
CREATE FUNCTION instr(whole TEXT, part TEXT) RETURNS INTEGER LANGUAGE sql IMMUTABLE AS 'SELECT strpos(whole, part)';
CREATE FUNCTION mentions(whole TEXT, words TEXT) RETURNS BOOLEAN LANGUAGE sql IMMUTABLE
    AS 'SELECT strpos(upper(whole COLLATE "und-x-icu"), upper(words COLLATE "und-x-icu")) > 0';
CREATE FUNCTION json_valid(data TEXT) RETURNS BOOLEAN LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN
    RETURN data::json IS NOT NULL;
EXCEPTION WHEN invalid_text_representation THEN
    RETURN FALSE;
END $$;
CREATE FUNCTION json_extract(data TEXT, path TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE
    AS $$ SELECT replace(data, '\u0000', '\ufffd')::json #>> string_to_array(replace(substr(path, 3), '"', ''), '.') $$;
"""

_OF_QUOTAS = """
CREATE TABLE spending (
    owner TEXT NOT NULL,
    day INTEGER NOT NULL,
    tab TEXT NOT NULL,
    cost FLOAT NOT NULL,
    PRIMARY KEY (owner, day, tab)
);
CREATE TABLE pauses (provider TEXT PRIMARY KEY, ends_at TIMESTAMPTZ NOT NULL);
CREATE TRIGGER ring AFTER INSERT OR UPDATE ON pauses FOR EACH ROW EXECUTE FUNCTION ring('provider');
"""

_TALLIES = """
CREATE TABLE tallies (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    form INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX ON runs (started_at);
"""

_SEARCH = f"{SEARCH_STEP.format(counter='BIGSERIAL')}; {FULL_TEXT} DROP FUNCTION mentions"

MIGRATIONS: list[str] = [
    _KEPT + _OF_PROCESSES + _AS_IN_SQLITE,
    LISTING_STEP,
    _OF_QUOTAS,
    _TALLIES,
    _SEARCH,
    "ALTER TABLE effects ADD COLUMN at FLOAT, ADD COLUMN arguments TEXT;",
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


def migrate(db: psycopg.Connection[Any], address: Address) -> None:
    """Bring the database up to date, all steps or none."""
    if version_of(db, address) == len(MIGRATIONS):
        return
    from procrastinate.schema import SchemaManager

    queue = SchemaManager.get_schema()
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(%s)", (_TURN,))
        # Read again under the lock: another process may have been first.
        if (version := version_of(db, address)) == 0:
            if db.info.parameter_status("server_encoding") != "UTF8":
                raise StoreError(f"The database at {address.shown} must be made with the encoding UTF8.")
            db.execute("CREATE TABLE handrail_version (number INTEGER NOT NULL); INSERT INTO handrail_version SELECT 0")
            db.execute(queue)
        for step in MIGRATIONS[version:]:
            db.execute(step.encode())
        if DECISIONS_STEP in MIGRATIONS[version:]:
            record_old_decisions(Translating(db))
        db.execute("UPDATE handrail_version SET number = %s", (len(MIGRATIONS),))


def version_of(db: psycopg.Connection[Any], address: Address) -> int:
    made = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'handrail_version'"
    if not db.execute(made).fetchone():
        return 0
    version: int = db.execute("SELECT number FROM handrail_version").fetchall()[0][0]
    if version > len(MIGRATIONS):
        raise StoreError(f"The database at {address.shown} is from a newer Handrail, so upgrade Handrail to open it.")
    return version
