"""The open requests of all conversations. `indexing.py` writes them down."""

from typing import NamedTuple

from handrail.base.requests import Request
from handrail.store.database import Database
from handrail.store.indexing import findable

_SELECT = "SELECT request, conversation_id, owner, workflow, at FROM requests"
_HAS_USER = "owner IN (SELECT name FROM users WHERE token_hash IS NOT NULL)"


class OpenRequest(NamedTuple):
    request: Request
    conversation_id: str
    owner: str | None
    workflow: str | None
    at: float


class RequestIndex:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def find(self, request_id: str) -> OpenRequest | None:
        return next(iter(await self._list(f"{_SELECT} WHERE id = $1", request_id)), None)

    async def for_approver(self, user: str, offset: int, limit: int) -> list[OpenRequest]:
        """What the user may approve, the oldest first. A removed user's runs don't go on, so theirs are left out."""
        query = f"""{_SELECT} WHERE approvers IS NOT NULL AND barred != $1
                    AND (approvers = '' OR approvers LIKE $2) AND {_HAS_USER} ORDER BY number LIMIT $3 OFFSET $4"""
        return await self._list(query, findable(user), f"%{findable(user)}%", limit, offset)

    async def unannounced(self, *, multi_user: bool, limit: int) -> list[OpenRequest]:
        """The requests for which no deliveries have been planned."""
        whose = _HAS_USER if multi_user else "owner IS NULL"
        return await self._list(f"{_SELECT} WHERE NOT announced AND {whose} ORDER BY number LIMIT $1", limit)

    async def _list(self, query: str, *values: object) -> list[OpenRequest]:
        return [
            OpenRequest(Request.model_validate_json(it), *rest) for it, *rest in await self._db.rows(query, *values)
        ]
