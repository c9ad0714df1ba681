"""Requests to people: those that are open, what each user has decided, and the links that answer them.

A request's and a decision's row are written in the transaction of their event, so they never lag the log. A link is
kept only as the hash of its token, and whether it has been used is for the log to say. A delivery is a link that a
webhook has yet to be told of; it goes with its request, once that is settled.
"""

import json
import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from handrail.base.requests import Answer, Answered, Request, Requested
from handrail.store.codec import Row
from handrail.store.database import Connection, Queries
from handrail.store.users import hash_token

OF_REQUESTS = ("requested", "endorsed", "answered", "withdrawn")
_SELECT = "SELECT request, conversation_id, owner, workflow, at FROM requests"
_HAS_USER = "owner IN (SELECT name FROM users WHERE token_hash IS NOT NULL)"

DecisionState = Literal["open", "approved", "rejected", "withdrawn"]

_KEPT_AFTER_EXPIRY_SECONDS = 30 * 24 * 3600


class OpenRequest(NamedTuple):
    request: Request
    conversation_id: str
    owner: str | None
    workflow: str | None
    at: float


class RequestIndex(Queries):
    async def find(self, request_id: str) -> OpenRequest | None:
        return next(iter(await self._list(f"{_SELECT} WHERE id = $1", request_id)), None)

    async def for_approver(self, user: str, offset: int, limit: int) -> list[OpenRequest]:
        """What the user may approve, the oldest first. A removed user's runs don't go on, so theirs are left out."""
        query = f"""{_SELECT} WHERE approvers IS NOT NULL AND barred != $1
                    AND (approvers = '' OR approvers LIKE $2) AND {_HAS_USER} ORDER BY number LIMIT $3 OFFSET $4"""
        return await self._list(query, _findable(user), f"%{_findable(user)}%", limit, offset)

    async def unannounced(self, *, multi_user: bool, limit: int) -> list[OpenRequest]:
        """The requests for which no deliveries have been planned."""
        whose = _HAS_USER if multi_user else "owner IS NULL"
        return await self._list(f"{_SELECT} WHERE NOT announced AND {whose} ORDER BY number LIMIT $1", limit)

    async def _list(self, query: str, *values: object) -> list[OpenRequest]:
        rows = await self._db.rows(query, *values)
        return [OpenRequest(Request.model_validate_json(it), *rest) for it, *rest in rows]


def index_request(db: Connection, conversation_id: str, row: Row) -> None:
    if row.type == "requested":
        request = Requested.model_validate_json(row.data).request
        approvers = None if request.approvers is None else "".join(map(_findable, request.approvers))
        db.execute(
            """INSERT INTO requests (id, conversation_id, owner, workflow, at, approvers, barred, request)
               SELECT $1, id, owner,
                   (SELECT workflow FROM runs WHERE conversation_id = c.id AND status IS NULL LIMIT 1),
                   $2, $3, $4, $5 FROM conversations c WHERE id = $6 ON CONFLICT DO NOTHING""",
            (
                request.id,
                row.at,
                approvers,
                _findable(request.barred or ""),
                request.model_dump_json(),
                conversation_id,
            ),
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


def _findable(name: str) -> str:
    """A name in a form that can be looked for in a string of several."""
    return f"<{name.casefold().encode().hex()}>"


class UserDecision(NamedTuple):
    request: Request
    answer: Answer
    conversation_id: str
    owner: str
    workflow: str | None
    at: float
    state: DecisionState
    settled_by: str | None


class UserDecisions(Queries):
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


class StoredLink(NamedTuple):
    conversation_id: str
    request_id: str
    user: str
    """Whose answer it gives."""
    expires_at: float


class StoredLinks(Queries):
    async def add(self, link: StoredLink, *, sent: bool, replaces: Sequence[str] = ()) -> str:
        """Store a link, and return its token.

        A link that a person fetches, and is not `sent` to them, ends those that they fetched before: for the same
        request, or for one that the request `replaces`.
        """
        token, now = secrets.token_urlsafe(32), time.time()

        def work(db: Connection) -> None:
            db.execute("DELETE FROM links WHERE expires_at < $1", (now - _KEPT_AFTER_EXPIRY_SECONDS,))
            if not sent:
                earlier = 'conversation_id = $1 AND request_id = $2 AND "user" = $3 AND NOT sent'
                for request_id in (*replaces, link.request_id):
                    db.execute(f"DELETE FROM links WHERE {earlier}", (link.conversation_id, request_id, link.user))
            db.execute(
                """INSERT INTO links (hash, sent, made_at, conversation_id, request_id, "user", expires_at)
                   SELECT $1, $2, $3, id, $4, $5, $6 FROM conversations WHERE id = $7""",
                (hash_token(token), sent, now, *link[1:], link.conversation_id),
            )

        await self._db.write(work)
        return token

    async def find(self, token: str) -> StoredLink | None:
        """A user's links end with their token, and stay ended if the user is added again."""
        query = """SELECT conversation_id, request_id, "user", expires_at
                   FROM links JOIN conversations c ON c.id = conversation_id
                   WHERE hash = $1 AND (c.owner IS NULL OR EXISTS (
                       SELECT 1 FROM users WHERE name = "user" AND token_hash IS NOT NULL AND added_at <= made_at
                   ))"""
        return next(map(StoredLink._make, await self._db.rows(query, hash_token(token))), None)


class Delivery(NamedTuple):
    id: str
    request_id: str
    user: str
    tries: int
    due_at: float


class Deliveries(Queries):
    async def plan(self, users: Mapping[str, Collection[str]], *, multi_user: bool) -> None:
        """Add a delivery for each of the `users` of a request's id, unless that was done for the request before."""
        statement = """INSERT INTO deliveries (id, request_id, "user", multi_user, due_at)
                       VALUES ($1, $2, $3, $4, $5)"""

        def work(db: Connection) -> None:
            for request, names in users.items():
                first = db.execute("UPDATE requests SET announced = TRUE WHERE id = $1 AND NOT announced", [request])
                for name in names if first.rowcount else ():
                    db.execute(statement, (f"msg_{secrets.token_hex(12)}", request, name, multi_user, time.time()))

        await self._db.write(work)

    async def next(self, limit: int, besides: Collection[str], *, multi_user: bool) -> list[Delivery]:
        """The deliveries whose ids are not in `besides`, the soonest first, whether or not they are due."""
        query = f"""SELECT id, request_id, "user", tries, due_at FROM deliveries
                    WHERE multi_user = $1 AND NOT (id {self._db.among("$2")}) ORDER BY due_at LIMIT $3"""
        return [Delivery(*row) for row in await self._db.rows(query, multi_user, list(besides), limit)]

    async def claim(self, delivery: Delivery, seconds: float) -> bool:
        """Keep other servers off it for a while. False if one of them was first."""
        statement = "UPDATE deliveries SET due_at = $1 WHERE id = $2 AND due_at = $3"
        return await self._db.change(statement, time.time() + seconds, delivery.id, delivery.due_at) == 1

    async def postpone(self, delivery: Delivery, seconds: float) -> None:
        statement = "UPDATE deliveries SET tries = tries + 1, due_at = $1 WHERE id = $2"
        await self._db.change(statement, time.time() + seconds, delivery.id)

    async def finish(self, delivery: Delivery) -> None:
        await self._db.change("DELETE FROM deliveries WHERE id = $1", delivery.id)
