"""The tables that hold Handrail's data, declared once for SQLite and PostgreSQL.

To change them, edit the declaration, raise `VERSION`, and tell `migration.py` how stored rows get what is new.
"""

from typing import NamedTuple

from handrail.base.errors import StoreError

VERSION = 12

UNSEARCHED = "CASE WHEN searched_seq IS NULL OR settled_at IS NULL OR searched_seq != digest_seq THEN 1 ELSE 0 END"
"""1 for a conversation whose log may be ahead of its terms. As an expression, PostgreSQL learns how rare that is."""


class Dialect(NamedTuple):
    """All that the two databases spell differently in a table or a shared query."""

    serial: str
    """The definition of a key that the database numbers, and that never gets the same number twice."""
    blob: str
    among: str
    """Follows an expression, and tests that it is in the list that is bound to the mark `{}`."""
    indexes: str
    """A query for the names of the indexes on table `$1` that no constraint needs."""
    first_version: int
    """The schema version that Handrail 0.1.0 wrote."""


class Table(NamedTuple):
    name: str
    key: tuple[str, ...]
    columns: dict[str, str]
    """Each column's definition. `SERIAL` and `BLOB` stand for the dialect's."""
    unique: tuple[str, ...] = ()

    @property
    def selection(self) -> str:
        return f"SELECT {quoted(*self.columns)} FROM {self.name}"

    @property
    def is_numbered(self) -> bool:
        return self.columns[self.key[0]] == "SERIAL"

    def definition(self, dialect: Dialect) -> str:
        """What follows `CREATE TABLE`."""
        spelt = {"SERIAL": dialect.serial, "BLOB": f"{dialect.blob} NOT NULL"}
        parts = [f"{quoted(name)} {spelt.get(kind, kind)}" for name, kind in self.columns.items()]
        parts += [] if self.is_numbered else [f"PRIMARY KEY ({quoted(*self.key)})"]
        parts += [f"UNIQUE ({quoted(*self.unique)})"] if self.unique else []
        return f"{self.name} ({', '.join(parts)})"


def _table(name: str, primary_key: str, /, unique: tuple[str, ...] = (), **columns: str) -> Table:
    return Table(name, tuple(primary_key.split(", ")), columns, unique)


_TEXT, _INTEGER, _FLOAT, _BOOLEAN = (f"{kind} NOT NULL" for kind in ("TEXT", "INTEGER", "FLOAT", "BOOLEAN"))
_CONVERSATION = f"{_TEXT} REFERENCES conversations ON DELETE CASCADE"

TABLES = (
    _table(
        "conversations",
        "id",
        id=_TEXT,
        workspace=_TEXT,
        created_at=_FLOAT,
        digest="TEXT",
        digest_seq="INTEGER",
        owner="TEXT",
        title="TEXT",
        settled_at="FLOAT",
        at_rest=f"{_BOOLEAN} DEFAULT FALSE",
        searched_seq="INTEGER",
    ),
    _table(
        "events",
        "conversation_id, seq",
        conversation_id=_CONVERSATION,
        seq=_INTEGER,
        at=_FLOAT,
        type=_TEXT,
        version=_INTEGER,
        data=_TEXT,
        checksum="BIGINT NOT NULL",
    ),
    _table("inbox", "id", id="SERIAL", conversation_id=_CONVERSATION, item=_TEXT),
    _table("blobs", "conversation_id, hash", conversation_id=_CONVERSATION, hash=_TEXT, data="BLOB"),
    _table("grants", "hash", hash=_TEXT),
    _table("users", "name", name=_TEXT, token_hash="TEXT UNIQUE", added_at=_FLOAT),
    _table(
        "receipts", "owner, key", owner=_TEXT, key=_TEXT, at=_FLOAT, fingerprint=_TEXT, status=_INTEGER, body="BLOB"
    ),
    _table(
        "effects",
        "key",
        key=_TEXT,
        attempt=_TEXT,
        result="TEXT",
        at="FLOAT",
        arguments="TEXT",
        workspace="TEXT",
        action="TEXT",
    ),
    _table(
        "runs",
        "number",
        number="SERIAL",
        id=f"{_TEXT} UNIQUE",
        conversation_id=_CONVERSATION,
        owner="TEXT",
        workflow=_TEXT,
        revision=_INTEGER,
        parent="TEXT",
        started_at=_FLOAT,
        status="TEXT",
        reason="TEXT",
        ended_at="FLOAT",
        hash=f"{_TEXT} DEFAULT ''",
        standing="TEXT",
        task="TEXT",
        inputs="TEXT",
    ),
    _table(
        "requests",
        "number",
        number="SERIAL",
        id=f"{_TEXT} UNIQUE",
        conversation_id=_CONVERSATION,
        owner="TEXT",
        workflow="TEXT",
        at=_FLOAT,
        approvers="TEXT",
        barred=_TEXT,
        announced=f"{_BOOLEAN} DEFAULT FALSE",
        request=_TEXT,
    ),
    _table(
        "links",
        "hash",
        hash=_TEXT,
        conversation_id=_CONVERSATION,
        request_id=_TEXT,
        user=_TEXT,
        sent=_BOOLEAN,
        made_at=_FLOAT,
        expires_at=_FLOAT,
    ),
    _table(
        "deliveries",
        "id",
        id=_TEXT,
        request_id=f"{_TEXT} REFERENCES requests (id) ON DELETE CASCADE",
        user=_TEXT,
        multi_user=_BOOLEAN,
        tries=f"{_INTEGER} DEFAULT 0",
        due_at=_FLOAT,
    ),
    _table("spending", "owner, day, tab", owner=_TEXT, day=_INTEGER, tab=_TEXT, cost=_FLOAT),
    _table("tallies", "conversation_id", conversation_id=_CONVERSATION, seq=_INTEGER, form=_INTEGER, data=_TEXT),
    _table(
        "search_documents",
        "number",
        unique=("conversation_id", "id"),
        number="SERIAL",
        id=_TEXT,
        conversation_id=_CONVERSATION,
        seq=_INTEGER,
        terms=_TEXT,
    ),
    _table(
        "decisions",
        "conversation_id, request_id, user",
        conversation_id=_CONVERSATION,
        request_id=_TEXT,
        user=_TEXT,
        at=_FLOAT,
        workflow="TEXT",
        request=_TEXT,
        answer=_TEXT,
        state=_TEXT,
        settled_by="TEXT",
    ),
)
"""Each comes after the tables that it refers to."""

INDEXES = (
    "CREATE INDEX conversations_by_time ON conversations (owner, settled_at DESC, id)",
    "CREATE INDEX conversations_not_at_rest ON conversations (id) WHERE NOT at_rest",
    f"CREATE INDEX conversations_unsearched ON conversations (({UNSEARCHED}))",
    "CREATE INDEX inbox_by_conversation ON inbox (conversation_id)",
    "CREATE UNIQUE INDEX users_by_name ON users (lower(name))",
    "CREATE INDEX receipts_by_age ON receipts (at)",
    "CREATE INDEX runs_by_conversation ON runs (conversation_id)",
    "CREATE INDEX runs_by_start ON runs (started_at)",
    "CREATE INDEX runs_by_time ON runs (owner, started_at, number)",
    "CREATE INDEX runs_by_state ON runs (owner, standing, started_at, number)",
    "CREATE INDEX runs_by_workflow ON runs (owner, workflow, started_at, number)",
    "CREATE INDEX runs_by_workflow_and_state ON runs (owner, workflow, standing, started_at, number)",
    "CREATE INDEX runs_by_hash ON runs (owner, hash, started_at, number)",
    "CREATE INDEX runs_by_hash_and_state ON runs (owner, hash, standing, started_at, number)",
    "CREATE INDEX requests_by_conversation ON requests (conversation_id)",
    "CREATE INDEX requests_for_approvers ON requests (number) WHERE approvers IS NOT NULL",
    "CREATE INDEX requests_unannounced ON requests (number) WHERE NOT announced",
    'CREATE INDEX links_by_request ON links (conversation_id, request_id, "user")',
    "CREATE INDEX links_by_age ON links (expires_at)",
    "CREATE INDEX deliveries_by_request ON deliveries (request_id)",
    "CREATE INDEX deliveries_by_time ON deliveries (multi_user, due_at)",
    'CREATE INDEX decisions_by_user ON decisions ("user", at, request_id)',
)


def creation(dialect: Dialect) -> list[str]:
    """The statements that make the schema in an empty database."""
    return [*(f"CREATE TABLE {table.definition(dialect)}" for table in TABLES), *INDEXES]


def checked_version(version: int, dialect: Dialect, shown: str) -> int:
    """Raises `StoreError` unless this Handrail can open a database of that schema version. 0 is an empty one."""
    if version > VERSION:
        raise StoreError(f"The database at {shown} is from a newer Handrail, so upgrade Handrail to open it.")
    if version and version < dialect.first_version:
        raise StoreError(f"The database at {shown} is from before Handrail 0.1.0, and can't be opened: use a new one.")
    return version


def quoted(*names: str) -> str:
    """The names as a list of SQL identifiers."""
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)
