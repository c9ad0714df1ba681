"""The links that a webhook has yet to be told of. A delivery goes with its request, once that is settled."""

import json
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
        """`users` are by request. Each request is planned for once."""

        def work(db: Connection) -> None:
            for request, names in users.items():
                first = db.execute("UPDATE requests SET announced = TRUE WHERE id = ? AND NOT announced", (request,))
                if first.rowcount:
                    db.executemany(
                        'INSERT INTO deliveries (id, request_id, "user", multi_user, due_at) VALUES (?, ?, ?, ?, ?)',
                        [(f"msg_{secrets.token_hex(12)}", request, name, multi_user, time.time()) for name in names],
                    )

        await self._db.write(work)

    async def next(self, limit: int, besides: Collection[str], *, multi_user: bool) -> list[Delivery]:
        """The soonest first, whether or not they are due."""
        query = """SELECT id, request_id, "user", tries, due_at FROM deliveries
                   WHERE multi_user = ? AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY due_at LIMIT ?"""
        values = (multi_user, json.dumps(list(besides)), limit)
        return await self._db.read(lambda db: [Delivery(*row) for row in db.execute(query, values)])

    async def claim(self, delivery: Delivery, seconds: float) -> bool:
        """Keep other servers off it for a while. False if one of them was first."""
        statement = "UPDATE deliveries SET due_at = ? WHERE id = ? AND due_at = ?"
        return await self._db.change(statement, time.time() + seconds, delivery.id, delivery.due_at) == 1

    async def put_off(self, delivery: Delivery, seconds: float) -> None:
        statement = "UPDATE deliveries SET tries = tries + 1, due_at = ? WHERE id = ?"
        await self._db.change(statement, time.time() + seconds, delivery.id)

    async def finish(self, delivery: Delivery) -> None:
        await self._db.change("DELETE FROM deliveries WHERE id = ?", delivery.id)
