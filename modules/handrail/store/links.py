"""Approval links. Only the hashes of their tokens are kept. Whether one has been used is for the log to say."""

import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

from handrail.store.database import Connection, Database
from handrail.store.users import hash_token

_KEPT_AFTER_EXPIRY_SECONDS = 30 * 24 * 3600


class StoredLink(NamedTuple):
    conversation_id: str
    request_id: str
    user: str
    """Whose answer it gives."""
    expires_at: float


class StoredLinks:
    def __init__(self, db: Database) -> None:
        self._db = db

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
