"""What PostgreSQL holds besides the shared tables, and bringing its schema up to date.

Processes on several machines coordinate through tables and notifications, where those on one machine use files. None
of these tables, nor Procrastinate's, holds anything that a backup needs.
"""

from handrail.base.errors import StoreError
from handrail.store.postgres.connection import PostgresConnection
from handrail.store.postgres.full_text import FULL_TEXT
from handrail.store.schema import VERSION, Dialect, checked_version, creation

POSTGRES = Dialect(
    serial="BIGSERIAL PRIMARY KEY",
    blob="BYTEA",
    among="= ANY({})",
    indexes="""SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
               WHERE indrelid = to_regclass($1) AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)""",
    first_version=4,
)

_MIGRATION_LOCK = 0x68616E64

_COORDINATION = """
CREATE TABLE handrail_version (number INTEGER NOT NULL);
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
CREATE TABLE pauses (provider TEXT PRIMARY KEY, ends_at TIMESTAMPTZ NOT NULL)
"""

_NOTIFICATIONS = """
CREATE FUNCTION notify_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('handrail', TG_TABLE_NAME || ' ' || (to_jsonb(coalesce(NEW, OLD)) ->> TG_ARGV[0]));
    RETURN NULL;
END $$;
CREATE FUNCTION notify_events() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_notify('handrail', 'events ' || conversation_id) FROM (SELECT DISTINCT conversation_id FROM added) a;
    RETURN NULL;
END $$;
CREATE TRIGGER notify AFTER INSERT ON events REFERENCING NEW TABLE AS added EXECUTE FUNCTION notify_events();
CREATE TRIGGER notify AFTER INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION notify_row('conversation_id');
CREATE TRIGGER notify AFTER INSERT ON requests FOR EACH ROW EXECUTE FUNCTION notify_row('conversation_id');
CREATE TRIGGER notify AFTER DELETE OR UPDATE OF title ON conversations FOR EACH ROW EXECUTE FUNCTION notify_row('id');
CREATE TRIGGER notify AFTER INSERT OR DELETE ON leases FOR EACH ROW EXECUTE FUNCTION notify_row('name');
CREATE TRIGGER notify AFTER INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION notify_row('name');
CREATE TRIGGER notify AFTER INSERT OR UPDATE ON pauses FOR EACH ROW EXECUTE FUNCTION notify_row('provider')
"""

_DROP_OLD_FUNCTIONS = """
DROP FUNCTION IF EXISTS ring(), ring_events(), json_each(TEXT), json_valid(TEXT), json_extract(TEXT, TEXT),
    instr(TEXT, TEXT), mentions(TEXT, TEXT), search_terms(TEXT, BIGINT), search_matches(TEXT[], BIGINT) CASCADE
"""

_FUNCTIONS = (_NOTIFICATIONS, FULL_TEXT)
CREATION = (*creation(POSTGRES), _COORDINATION, *_FUNCTIONS, f"INSERT INTO handrail_version VALUES ({VERSION})")
"""The statements that make all of Handrail's own in an empty database."""


def migrate(db: PostgresConnection, shown: str) -> None:
    """Make the schema or bring it up to date, wholly or not at all."""
    if version_of(db, shown) == VERSION:
        return
    from procrastinate.schema import SchemaManager

    from handrail.store.migration import upgrade

    queue = SchemaManager.get_schema()
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock($1)", [_MIGRATION_LOCK])
        # Read again under the lock: another process may have been first.
        if (version := version_of(db, shown)) == 0:
            if db.info.parameter_status("server_encoding") != "UTF8":
                raise StoreError(f"The database at {shown} must be made with the encoding UTF8.")
            db.execute(";".join([*CREATION, queue]))
        elif version < VERSION:
            db.execute(_DROP_OLD_FUNCTIONS)
            upgrade(db, POSTGRES)
            db.execute(";".join([*_FUNCTIONS, f"UPDATE handrail_version SET number = {VERSION}"]))


def version_of(db: PostgresConnection, shown: str) -> int:
    """0 for a database that Handrail has not used. Raises `StoreError` for one that it can't open."""
    made = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'handrail_version'"
    if not db.execute(made).fetchone():
        return 0
    return checked_version(db.execute("SELECT number FROM handrail_version").fetchall()[0][0], POSTGRES, shown)
