"""The tables of runs, open requests and decisions are written with their events, so they never lag the log."""

import json
import sqlite3
from contextlib import suppress
from typing import Any

from handrail.base.requests import Request, Requested
from handrail.store.codec import Row
from handrail.store.database import Connection
from handrail.store.decisions import record

_OF_RUNS = ("run_started", "run_ended", "run_resumed")
_OF_REQUESTS = ("requested", "endorsed", "answered", "withdrawn")
_KEPT_CHARACTERS = 4000
"""Of a run's task and of its inputs: lists show only how they begin."""


def index(db: Connection, conversation_id: str, row: Row) -> None:
    if row.type in _OF_RUNS:
        _follow_runs(db, conversation_id, row)
    elif row.type in _OF_REQUESTS:
        _follow_requests(db, conversation_id, row)
    elif row.type == "claimed":
        # Until its writer leaves a digest, only the log can tell how it stands.
        db.execute("UPDATE conversations SET settled_at = NULL, at_rest = FALSE WHERE id = ?", (conversation_id,))
        db.execute("UPDATE runs SET standing = NULL WHERE conversation_id = ? AND status IS NULL", (conversation_id,))


def index_old_logs(db: sqlite3.Connection) -> None:
    query = "SELECT * FROM events WHERE type IN (SELECT value FROM json_each(?)) ORDER BY rowid"
    for conversation_id, *row in db.execute(query, (json.dumps(_OF_RUNS + _OF_REQUESTS),)):
        # A damaged log is reported to whoever opens it, and must not lock them out of the others.
        with suppress(ValueError, LookupError, TypeError):
            index(db, conversation_id, Row(*row))


def findable(name: str) -> str:
    """A name in a form that can be looked for in a string of several."""
    return f"<{name.casefold().encode().hex()}>"


def _follow_runs(db: Connection, conversation_id: str, row: Row) -> None:
    fact: dict[str, Any] = json.loads(row.data)
    if row.type == "run_started":
        db.execute(
            """INSERT INTO runs (id, conversation_id, owner, workflow, hash, revision, parent, started_at, task, inputs)
               SELECT ?, id, owner, ?, ?, ?, ?, ?, ?, ? FROM conversations WHERE id = ? ON CONFLICT DO NOTHING""",
            (
                fact["run_id"],
                fact["workflow"]["name"],
                fact["hash"],
                fact.get("revision", 1),
                fact.get("parent"),
                row.at,
                fact["task"][:_KEPT_CHARACTERS].replace("\0", "\ufffd"),
                json.dumps(fact.get("inputs", {}), ensure_ascii=False)[:_KEPT_CHARACTERS],
                conversation_id,
            ),
        )
        if parent := fact.get("parent"):
            db.execute("UPDATE runs SET standing = 'amended' WHERE id = ? AND ended_at = ?", (parent, row.at))
    else:
        end = (fact["status"], fact.get("reason"), row.at) if row.type == "run_ended" else (None, None, None)
        statement = "UPDATE runs SET standing = ?, status = ?, reason = ?, ended_at = ? WHERE id = ?"
        db.execute(statement, (end[0], *end, fact["run_id"]))


def _follow_requests(db: Connection, conversation_id: str, row: Row) -> None:
    if row.type == "requested":
        request = Requested.model_validate_json(row.data).request
        approvers = None if request.approvers is None else "".join(map(findable, request.approvers))
        db.execute(
            """INSERT INTO requests (id, conversation_id, owner, workflow, at, approvers, barred, request)
               SELECT ?, id, owner,
                   (SELECT workflow FROM runs WHERE conversation_id = c.id AND status IS NULL LIMIT 1),
                   ?, ?, ?, ? FROM conversations c WHERE id = ? ON CONFLICT DO NOTHING""",
            (request.id, row.at, approvers, findable(request.barred or ""), request.model_dump_json(), conversation_id),
        )
        return
    fact = json.loads(row.data)
    for (stored,) in db.execute("SELECT request FROM requests WHERE id = ?", (fact["request_id"],)).fetchall():
        request = Request.model_validate_json(stored)
        record(db, conversation_id, request, row)
        if row.type == "endorsed":
            approved_by = (*request.approved_by, fact["answer"].get("by", "user"))
            endorsed = request.model_copy(update={"approved_by": approved_by})
            db.execute("UPDATE requests SET request = ? WHERE id = ?", (endorsed.model_dump_json(), request.id))
        else:
            db.execute("DELETE FROM requests WHERE id = ?", (request.id,))
