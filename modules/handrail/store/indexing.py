"""The tables of runs, open requests and decisions are written with their events, so they never lag the log."""

import json
from typing import Any

from handrail.base.requests import Request, Requested
from handrail.store.codec import Row
from handrail.store.database import Connection
from handrail.store.decisions import record_decision

_OF_RUNS = ("run_started", "run_ended", "run_resumed")
OF_REQUESTS = ("requested", "endorsed", "answered", "withdrawn")
_KEPT_CHARACTERS = 4000
"""How much of a run's task and of its inputs the index holds. Lists show only how they begin."""


def index(db: Connection, conversation_id: str, row: Row) -> None:
    if row.type in _OF_RUNS:
        _follow_runs(db, conversation_id, row)
    elif row.type in OF_REQUESTS:
        _follow_requests(db, conversation_id, row)
    elif row.type == "claimed":
        # Until its writer leaves a digest, only the log can tell how it stands.
        db.execute("UPDATE conversations SET settled_at = NULL, at_rest = FALSE WHERE id = $1", [conversation_id])
        db.execute("UPDATE runs SET standing = NULL WHERE conversation_id = $1 AND status IS NULL", [conversation_id])


def findable(name: str) -> str:
    """A name in a form that can be looked for in a string of several."""
    return f"<{name.casefold().encode().hex()}>"


def describe_run(db: Connection, started: dict[str, Any], at: float) -> None:
    """Store the task and inputs of a `run_started` event. A run that ended as this revision of it began was amended."""
    task, inputs = started["task"].replace("\0", "\ufffd"), json.dumps(started.get("inputs", {}), ensure_ascii=False)
    statement = "UPDATE runs SET task = $2, inputs = $3 WHERE id = $1"
    db.execute(statement, (started["run_id"], task[:_KEPT_CHARACTERS], inputs[:_KEPT_CHARACTERS]))
    if parent := started.get("parent"):
        db.execute("UPDATE runs SET standing = 'amended' WHERE id = $1 AND ended_at = $2", (parent, at))


def _follow_runs(db: Connection, conversation_id: str, row: Row) -> None:
    fact: dict[str, Any] = json.loads(row.data)
    if row.type == "run_started":
        definition = (fact["workflow"]["name"], fact["hash"], fact.get("revision", 1), fact.get("parent"))
        db.execute(
            """INSERT INTO runs (id, conversation_id, owner, started_at, workflow, hash, revision, parent)
               SELECT $2, id, owner, $3, $4, $5, $6, $7 FROM conversations WHERE id = $1 ON CONFLICT DO NOTHING""",
            (conversation_id, fact["run_id"], row.at, *definition),
        )
        describe_run(db, fact, row.at)
    else:
        end = (fact["status"], fact.get("reason"), row.at) if row.type == "run_ended" else (None, None, None)
        statement = "UPDATE runs SET standing = $1, status = $2, reason = $3, ended_at = $4 WHERE id = $5"
        db.execute(statement, (end[0], *end, fact["run_id"]))


def _follow_requests(db: Connection, conversation_id: str, row: Row) -> None:
    if row.type == "requested":
        request = Requested.model_validate_json(row.data).request
        approvers = None if request.approvers is None else "".join(map(findable, request.approvers))
        db.execute(
            """INSERT INTO requests (id, conversation_id, owner, workflow, at, approvers, barred, request)
               SELECT $1, id, owner,
                   (SELECT workflow FROM runs WHERE conversation_id = c.id AND status IS NULL LIMIT 1),
                   $2, $3, $4, $5 FROM conversations c WHERE id = $6 ON CONFLICT DO NOTHING""",
            (request.id, row.at, approvers, findable(request.barred or ""), request.model_dump_json(), conversation_id),
        )
        return
    fact = json.loads(row.data)
    for (stored,) in db.execute("SELECT request FROM requests WHERE id = $1", [fact["request_id"]]).fetchall():
        request = Request.model_validate_json(stored)
        record_decision(db, conversation_id, request, row)
        if row.type == "endorsed":
            approved_by = (*request.approved_by, fact["answer"].get("by", "user"))
            endorsed = request.model_copy(update={"approved_by": approved_by})
            db.execute("UPDATE requests SET request = $1 WHERE id = $2", (endorsed.model_dump_json(), request.id))
        else:
            db.execute("DELETE FROM requests WHERE id = $1", (request.id,))
