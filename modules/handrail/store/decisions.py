"""What each user of a multi-user server has decided. A row is written in the transaction of its answer's event."""

from typing import Literal, NamedTuple

from handrail.base.requests import Answer, Answered, Request
from handrail.store.codec import Row
from handrail.store.database import Connection, Database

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
        """The user's decisions, the latest first."""
        query = """SELECT request, answer, conversation_id,
                       (SELECT owner FROM conversations WHERE id = conversation_id), workflow, at, state, settled_by
                   FROM decisions WHERE "user" = $1 ORDER BY at DESC, request_id DESC LIMIT $2 OFFSET $3"""
        return [
            UserDecision(Request.model_validate_json(request), Answer.model_validate_json(answer), *rest)
            for request, answer, *rest in await self._db.rows(query, user, limit, offset)
        ]


def record_decision(db: Connection, conversation_id: str, request: Request, row: Row) -> None:
    """`row` is an endorsement, an answer or a withdrawal of the request."""
    if request.kind == "question":
        return
    answer = None if row.type == "withdrawn" else Answered.model_validate_json(row.data).answer
    if answer:
        # A terminal answers under a login name, which may be a user's too. That must not show them another's request.
        whose = "owner = $3" if request.approvers is None else "owner IS NOT NULL"
        db.execute(
            f"""INSERT INTO decisions (conversation_id, request_id, "user", at, workflow, request, answer, state)
                SELECT id, $2, $3, $4,
                    (SELECT workflow FROM runs WHERE conversation_id = c.id AND started_at <= $4
                        AND coalesce(ended_at, $4) >= $4 ORDER BY number DESC LIMIT 1),
                    $5, $6, 'open'
                FROM conversations c WHERE id = $1 AND {whose} ON CONFLICT DO NOTHING""",
            (conversation_id, request.id, answer.by, row.at, request.model_dump_json(), answer.model_dump_json()),
        )
    if row.type != "endorsed":
        db.execute(
            "UPDATE decisions SET state = $3, settled_by = $4 WHERE conversation_id = $1 AND request_id = $2",
            (conversation_id, request.id, answer.verb if answer else "withdrawn", answer and answer.by),
        )
