"""The links that a webhook has yet to be told of. A delivery goes with its request, once that is settled."""

import secrets
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from handrail.store.database import Connection, Database


class Delivery(NamedTuple):
    id: str
    request_id: str
    user: str
    tries: int
    due_at: float


class Deliveries:
    def __init__(self, db: Database) -> None:
        self._db = db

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
