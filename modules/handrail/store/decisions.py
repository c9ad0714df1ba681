"""What each user of a multi-user server has decided. A row is written in the transaction of its answer's event."""

import json
from contextlib import suppress
from typing import Literal, NamedTuple

from handrail.base.requests import Answer, Answered, Request, Requested
from handrail.store.codec import COLUMNS, Row
from handrail.store.database import Connection, Database

DECISIONS_STEP = """
CREATE TABLE decisions (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    request_id TEXT NOT NULL,
    "user" TEXT NOT NULL,
    at FLOAT NOT NULL,
    workflow TEXT,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    state TEXT NOT NULL,
    settled_by TEXT,
    PRIMARY KEY (conversation_id, request_id, "user")
);
CREATE INDEX decisions_by_user ON decisions ("user", at, request_id)
"""
"""The schema step. It is the same in both databases; never edit it."""

DecisionState = Literal["open", "approved", "rejected", "withdrawn"]


class UserDecision(NamedTuple):
    request: Request
    answer: Answer
    conversation_id: str
    owner: str
    workflow: str | None
    at: float
    state: DecisionState
    settled_by: str | None


class UserDecisions:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def of_user(self, user: str, offset: int, limit: int) -> list[UserDecision]:
        """The latest first."""
        query = """SELECT request, answer, conversation_id,
                       (SELECT owner FROM conversations WHERE id = conversation_id), workflow, at, state, settled_by
                   FROM decisions WHERE "user" = ? ORDER BY at DESC, request_id DESC LIMIT ? OFFSET ?"""
        return [
            UserDecision(Request.model_validate_json(request), Answer.model_validate_json(answer), *rest)
            for request, answer, *rest in await self._db.rows(query, (user, limit, offset))
        ]


def record(db: Connection, conversation_id: str, request: Request, row: Row) -> None:
    """`row` is an endorsement, an answer or a withdrawal of the request."""
    if request.kind == "question":
        return
    answer = None if row.type == "withdrawn" else Answered.model_validate_json(row.data).answer
    values = {"conversation": conversation_id, "id": request.id, "user": answer and answer.by, "at": row.at}
    if answer:
        # A terminal answers under a login name, which may be a user's too. That must not show them another's request.
        whose = "owner = :user" if request.approvers is None else "owner IS NOT NULL"
        db.execute(
            f"""INSERT INTO decisions (conversation_id, request_id, "user", at, workflow, request, answer, state)
                SELECT id, :id, :user, :at,
                    (SELECT workflow FROM runs WHERE conversation_id = c.id AND started_at <= :at
                        AND coalesce(ended_at, :at) >= :at ORDER BY number DESC LIMIT 1),
                    :request, :answer, 'open'
                FROM conversations c WHERE id = :conversation AND {whose} ON CONFLICT DO NOTHING""",
            values | {"request": request.model_dump_json(), "answer": answer.model_dump_json()},
        )
    if row.type != "endorsed":
        db.execute(
            """UPDATE decisions SET state = :state, settled_by = :user
               WHERE conversation_id = :conversation AND request_id = :id""",
            values | {"state": answer.verb if answer else "withdrawn"},
        )


def record_old_decisions(db: Connection) -> None:
    """From the logs that were written before there was a table."""
    query = f"""SELECT {COLUMNS} FROM events WHERE conversation_id = ?
                AND type IN ('requested', 'endorsed', 'answered', 'withdrawn') ORDER BY seq"""
    answered = """SELECT id FROM conversations WHERE owner IS NOT NULL
                  AND id IN (SELECT conversation_id FROM events WHERE type IN ('endorsed', 'answered'))"""
    for (conversation_id,) in db.execute(answered).fetchall():
        requests: dict[str, Request] = {}
        for row in map(Row._make, db.execute(query, (conversation_id,)).fetchall()):
            # A damaged log is reported to whoever opens it, and must not lock them out of the others.
            with suppress(ValueError, LookupError, TypeError):
                if row.type == "requested":
                    request = Requested.model_validate_json(row.data).request
                    requests[request.id] = request
                else:
                    record(db, conversation_id, requests[json.loads(row.data)["request_id"]], row)
