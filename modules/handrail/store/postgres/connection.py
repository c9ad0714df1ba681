"""Connecting to PostgreSQL, and bringing its schema up to date.

Besides the shared tables, it holds those through which processes on several machines coordinate, where the processes
of one machine use files. None of these tables, nor Procrastinate's, holds anything that a backup needs.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from handrail.base.errors import StoreError, UnreachableError, UsageError
from handrail.store.database_choice import read_mark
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

# The index of `search_documents` is over an array, since a `tsvector` ends at 1 MB. GIN gives its matches in no order,
# so a common word would cost as much as it has matches. Each row is therefore also indexed under the blocks that its
# number is in. A search tries the latest two small blocks, then the latest two large ones, and only then every row.
_FULL_TEXT = """
CREATE FUNCTION search_terms(terms TEXT, number BIGINT) RETURNS TEXT[] LANGUAGE sql IMMUTABLE AS $$
    SELECT string_to_array(terms, ' ') || ('#128/' || (number / 128)::TEXT) || ('#2048/' || (number / 2048)::TEXT)
$$;
CREATE INDEX ON search_documents USING gin (search_terms(terms, number)) WITH (gin_pending_list_limit = 64);

CREATE FUNCTION search_matches(sought TEXT[], most BIGINT) RETURNS TEXT[] LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    top BIGINT := (SELECT max(number) FROM search_documents);
    size INTEGER;
    blocks TEXT[];
    ids TEXT[];
BEGIN
    FOREACH size IN ARRAY ARRAY[128, 2048] LOOP
        blocks := ARRAY[format('#%s/%s', size, top / size), format('#%s/%s', size, top / size - 1)];
        ids := ARRAY(
            SELECT id FROM search_documents
            WHERE search_terms(terms, number) @> sought AND search_terms(terms, number) && blocks
            ORDER BY number + 0 DESC LIMIT most
        );
        IF cardinality(ids) = most OR top / size < 2 THEN
            RETURN ids;
        END IF;
    END LOOP;
    RETURN ARRAY(
        SELECT id FROM search_documents WHERE search_terms(terms, number) @> sought ORDER BY number + 0 DESC LIMIT most
    );
END $$
"""

_DROP_OLD_FUNCTIONS = """
DROP FUNCTION IF EXISTS ring(), ring_events(), json_each(TEXT), json_valid(TEXT), json_extract(TEXT, TEXT),
    instr(TEXT, TEXT), mentions(TEXT, TEXT), search_terms(TEXT, BIGINT), search_matches(TEXT[], BIGINT) CASCADE
"""

_FUNCTIONS = (_NOTIFICATIONS, _FULL_TEXT)
CREATION = (*creation(POSTGRES), _COORDINATION, *_FUNCTIONS, f"INSERT INTO handrail_version VALUES ({VERSION})")
"""The statements that make all of Handrail's own in an empty database."""

# Without these, a host that has vanished holds a caller for many minutes.
_DEFAULTS = {
    "application_name": "handrail",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
# A process that is paused within a transaction must not keep its row locks.
_OPTIONS = "-c idle_in_transaction_session_timeout=5000"


class PostgresConnection(psycopg.Connection[Any]):
    def executemany(self, statement: str, values: Iterable[Sequence[Any]], /) -> None:
        self.cursor().executemany(statement, values)


class _TextDumper(Dumper):
    """PostgreSQL's text can't hold U+0000. Events are JSON, where it is an escape, so they stay as they are."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\ufffd").encode()


class Address:
    def __init__(self, url: str) -> None:
        try:
            given = {name: str(value) for name, value in conninfo_to_dict(url.strip()).items()}
            _check(given)
        except (psycopg.ProgrammingError, ValueError):
            # The library's message may quote the password.
            raise UsageError(
                "The database_url setting must look like postgresql://USER:PASSWORD@HOST/NAME, "
                "with signs in the password percent-encoded."
            ) from None
        options = f"{_OPTIONS} {given.get('options', '')}"
        self.conninfo = make_conninfo("", **(_DEFAULTS | given | {"options": options, "client_encoding": "UTF8"}))
        self.shown = f"{given.get('host', 'localhost')}:{given.get('port', '5432')}/{given.get('dbname', '')}"

    def connect(self) -> PostgresConnection:
        """A raw cursor sends a statement as it is written, with PostgreSQL's own marks."""
        db = PostgresConnection.connect(self.conninfo, autocommit=True, cursor_factory=psycopg.RawCursor)
        db.adapters.register_dumper(str, _TextDumper)
        return db

    def failure(self, error: psycopg.Error) -> StoreError:
        cause = (str(error).splitlines() or [type(error).__name__])[0].rpartition("failed: ")[2].strip(" .")
        if isinstance(error, psycopg.OperationalError) and not is_refusal(error):
            return UnreachableError(
                f"Can't reach PostgreSQL at {self.shown} ({cause}): check it and HANDRAIL_DATABASE_URL."
            )
        return StoreError(f"PostgreSQL at {self.shown} refused a query ({cause}).")


def _check(given: dict[str, str]) -> None:
    """A `/` or `@` in a password moves the rest of it into the parts that messages show."""
    hosts, ports = given.get("host", ""), given.get("port", "")
    if "@" in hosts + given.get("dbname", "") or not re.fullmatch(r"[0-9,]*", ports) or not hosts.isprintable():
        raise ValueError("a part is out of place")
    for host in hosts.split(","):
        if not host.startswith("/"):
            host.encode("idna")


def is_refusal(error: psycopg.Error) -> bool:
    """The server is there and has answered, so trying again at once would not help."""
    retryable = ("08", "25P03", "40", "57P")
    if error.sqlstate:
        return not error.sqlstate.startswith(retryable)
    return not isinstance(error, psycopg.OperationalError)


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


def first_row(url: str, home: str, statement: str, values: tuple[str, ...]) -> Any:
    """One statement on a connection of its own, for a process that is too short-lived to open the store."""
    address, mark = Address(url), read_mark(Path(home))
    try:
        with address.connect() as db:
            marked = "SELECT 1 FROM volume WHERE mark = $1"
            if not (version_of(db, address.shown) and db.execute(marked, [mark]).rowcount):
                raise StoreError(f"The database at {address.shown} is not the one that belongs to {home}.")
            return db.execute(statement, values).fetchone()
    except psycopg.Error as error:
        raise address.failure(error) from error
