"""What a server keeps of its users: the hashes of their tokens, and what they have lately spent and been answered.

A response is stored if its request carried an idempotency key, so that repeating the request repeats only the answer.
"""

import hashlib
import re
import secrets
import time
from typing import NamedTuple

from handrail.base.errors import ConflictError, NotFoundError, UsageError
from handrail.store.database import Connection, Queries

KEPT_SECONDS = 24 * 3600


def hash_token(token: str) -> str:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Users(Queries):
    async def add(self, name: str) -> str:
        """Add a user, and return their token, which can't be had again."""
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise UsageError(f"{name!r} can't be a user's name: use 1 to 64 of A-Z, a-z, 0-9, _ and -.")
        token = secrets.token_urlsafe(32)

        def work(db: Connection) -> None:
            # Names become folders, which some disks tell apart without regard to case.
            row = db.execute("SELECT name, token_hash FROM users WHERE lower(name) = lower($1)", (name,)).fetchone()
            if row and row[1]:
                raise ConflictError(f"There is a user {row[0]} already. For a new token, remove and add them.")
            if row and row[0] != name:
                raise ConflictError(f"{name} differs only in case from {row[0]}, whose files are kept. Choose another.")
            db.execute("DELETE FROM users WHERE name = $1 AND token_hash IS NULL", (name,))
            db.execute("INSERT INTO users VALUES ($1, $2, $3)", (name, hash_token(token), time.time()))

        await self._db.write(work)
        return token

    async def remove(self, name: str) -> None:
        """End the user's token. What they made is kept, and is theirs again if they are added again."""
        if name not in await self.added():
            raise NotFoundError(f"There is no user {name!r}. `handrail user list` shows them.")
        await self._db.change("UPDATE users SET token_hash = NULL WHERE name = $1", name)

    async def added(self) -> dict[str, float]:
        """When each current user was added, by name."""
        query = "SELECT name, added_at FROM users WHERE token_hash IS NOT NULL ORDER BY lower(name)"
        return dict(await self._db.rows(query))

    async def by_token_hash(self) -> dict[str, str]:
        query = "SELECT token_hash, name FROM users WHERE token_hash IS NOT NULL"
        return dict(await self._db.rows(query))


class Spending(Queries):
    """It belongs to no conversation, so deleting one refunds nothing.

    A day is counted from 1970, in UTC. Each tab has one writer, who gives its total, so a write may be repeated.
    """

    async def total(self, owner: str, day: int) -> float:
        query = "SELECT coalesce(sum(cost), 0) FROM spending WHERE owner = $1 AND day = $2"
        return float((await self._db.column(query, owner, day))[0])

    async def raise_to(self, owner: str, day: int, tab: str, cost: float) -> None:
        def work(db: Connection) -> None:
            db.execute(
                """INSERT INTO spending VALUES ($1, $2, $3, $4) ON CONFLICT (owner, day, tab)
                   DO UPDATE SET cost = excluded.cost WHERE excluded.cost > spending.cost""",
                (owner, day, tab, cost),
            )
            # Yesterday stays, for a machine whose clock is behind.
            db.execute("DELETE FROM spending WHERE owner = $1 AND day < $2", (owner, day - 1))

        await self._db.write(work)


class StoredResponse(NamedTuple):
    fingerprint: str
    """A hash of the request."""
    status: int
    body: bytes


class StoredResponses(Queries):
    async def find(self, owner: str | None, key: str) -> StoredResponse | None:
        query = "SELECT fingerprint, status, body FROM receipts WHERE owner = $1 AND key = $2 AND at > $3"
        rows = await self._db.rows(query, owner or "", key, time.time() - KEPT_SECONDS)
        return StoredResponse(*rows[0]) if rows else None

    async def keep(self, owner: str | None, key: str, response: StoredResponse) -> None:
        def work(db: Connection) -> None:
            db.execute("DELETE FROM receipts WHERE at <= $1", (time.time() - KEPT_SECONDS,))
            statement = "INSERT INTO receipts VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING"
            db.execute(statement, (owner or "", key, time.time(), *response))

        await self._db.write(work)
