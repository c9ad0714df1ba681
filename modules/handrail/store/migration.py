"""Bringing a database that Handrail 0.1.0 wrote up to today's schema. The same statements serve both databases."""

import json
from collections.abc import Iterator
from contextlib import suppress

from handrail.base.requests import Request, Requested
from handrail.store.codec import COLUMNS, Row
from handrail.store.database import Connection
from handrail.store.requests import OF_REQUESTS, record_decision
from handrail.store.run_index import describe_run
from handrail.store.schema import INDEXES, TABLES, Dialect, quoted

_NEW_TABLES = ("search_documents", "decisions")
_NEW_COLUMNS = {
    "conversations": ("searched_seq",),
    "runs": ("task", "inputs"),
    "effects": ("at", "arguments", "workspace", "action"),
}
# A damaged log is reported to whoever opens it, and must not lock them out of the others.
_DAMAGE = (ValueError, LookupError, TypeError)


def upgrade(db: Connection, dialect: Dialect) -> None:
    """Within the caller's transaction, add what is missing, make the indexes anew, and fill in what the logs tell."""
    for table in TABLES:
        if table.name in _NEW_TABLES:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table.definition(dialect)}")
        present = [column[0] for column in db.execute(f"SELECT * FROM {table.name} LIMIT 0").description]
        for name in _NEW_COLUMNS.get(table.name, ()):
            if name not in present:
                db.execute(f"ALTER TABLE {table.name} ADD COLUMN {name} {table.columns[name]}")
        for (index,) in db.execute(dialect.indexes, [table.name]).fetchall():
            db.execute(f"DROP INDEX {quoted(index)}")
    for statement in INDEXES:
        db.execute(statement)
    for _, row in _events(db, "SELECT DISTINCT conversation_id FROM runs WHERE task IS NULL", "run_started"):
        with suppress(*_DAMAGE):
            describe_run(db, json.loads(row.data), row.at)
    _place_effects(db)
    _record_decisions(db)


def _events(db: Connection, conversations: str, *types: str) -> Iterator[tuple[str, Row]]:
    """The events of those types, with their conversation's id, from each conversation that the query gives."""
    listed = ", ".join(f"'{name}'" for name in types)
    query = f"SELECT {COLUMNS} FROM events WHERE conversation_id = $1 AND type IN ({listed}) ORDER BY seq"
    for (name,) in db.execute(conversations).fetchall():
        yield from ((name, Row(*row)) for row in db.execute(query, [name]).fetchall())


def _place_effects(db: Connection) -> None:
    """An effect's attempt begins with its run's id, which leads to the workspace that it ran in."""
    statement = """UPDATE effects SET workspace = (
                       SELECT c.workspace FROM runs r JOIN conversations c ON c.id = r.conversation_id WHERE r.id = $1
                   ) WHERE key = $2"""
    effects = db.execute("SELECT attempt, key FROM effects WHERE workspace IS NULL").fetchall()
    db.executemany(statement, [(str(attempt).partition(":")[0], key) for attempt, key in effects])


def _record_decisions(db: Connection) -> None:
    requests: dict[str, Request] = {}
    for name, row in _events(db, "SELECT id FROM conversations WHERE owner IS NOT NULL", *OF_REQUESTS):
        with suppress(*_DAMAGE):
            if row.type == "requested":
                request = Requested.model_validate_json(row.data).request
                requests[request.id] = request
            else:
                record_decision(db, name, requests[json.loads(row.data)["request_id"]], row)
