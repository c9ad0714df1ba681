"""The open requests of all conversations. `indexing.py` writes them down."""

from typing import NamedTuple

from handrail.base.requests import Request
from handrail.store.database import Connection, Database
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
        return next(iter(await self._list(f"{_SELECT} WHERE id = :id", id=request_id)), None)

    async def for_approver(self, user: str, offset: int, limit: int) -> list[OpenRequest]:
        """The oldest first. A removed user's runs don't go on, so their requests are left out."""
        query = f"""{_SELECT} WHERE approvers IS NOT NULL AND barred != :user
                    AND (approvers = '' OR instr(approvers, :user) > 0) AND {_HAS_USER}
                    ORDER BY number LIMIT :limit OFFSET :offset"""
        return await self._list(query, user=findable(user), limit=limit, offset=offset)

    async def unannounced(self, *, multi_user: bool, limit: int) -> list[OpenRequest]:
        """Those for which no deliveries have been planned."""
        whose = _HAS_USER if multi_user else "owner IS NULL"
        return await self._list(f"{_SELECT} WHERE NOT announced AND {whose} ORDER BY number LIMIT :limit", limit=limit)

    async def _list(self, query: str, **values: object) -> list[OpenRequest]:
        def work(db: Connection) -> list[OpenRequest]:
            return [OpenRequest(Request.model_validate_json(it), *rest) for it, *rest in db.execute(query, values)]

        return await self._db.read(work)
