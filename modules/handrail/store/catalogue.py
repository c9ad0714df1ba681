"""Which conversations there are, whose they are, and what they are called."""

import re
import time
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handrail.base.errors import DamagedLogError, NotFoundError, StoreError, UsageError
from handrail.base.folders import portable
from handrail.base.text import encodable
from handrail.store.codec import is_time
from handrail.store.database import Connection, Database, Values

_CHECKSUM_KEY = ', "checksum": '
_HEAD = "(SELECT max(seq) FROM events WHERE conversation_id = c.id)"
_LISTING = f"""
    SELECT c.id, c.workspace, coalesce(e.at, c.created_at) AS updated_at,
        CASE WHEN c.digest_seq = e.seq THEN c.digest END, c.owner, c.title
    FROM conversations c LEFT JOIN events e ON e.conversation_id = c.id AND e.seq = {_HEAD}
"""
_LATEST_FIRST = "ORDER BY updated_at DESC, c.id"


@dataclass(frozen=True)
class Listing:
    id: str
    workspace: Path
    updated_at: float
    digest: str | None
    """What the last writer left for lists to show, or None if the log has grown since, or it is damaged."""
    owner: str | None
    """A user of a multi-user server; None for whoever owns the data folder."""
    title: str | None
    """The title that the user gave it, if they renamed it."""


def no_such_conversation(conversation_id: str) -> NotFoundError:
    return NotFoundError(f"There is no conversation {conversation_id[:80]!r}. Check its id in the list of runs.")


def check_id(conversation_id: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", conversation_id):
        raise UsageError(f"{conversation_id!r} can't be a conversation's id: use 1 to 64 of A-Z, a-z, 0-9, _ and -.")
    return conversation_id


class Catalogue:
    def __init__(self, db: Database, home: Path) -> None:
        self._db = db
        self._home = home

    async def create(self, conversation_id: str, workspace: Path, owner: str | None = None) -> bool:
        """Add a conversation. If it exists, nothing changes and the result is False."""
        check_id(conversation_id)
        statement = """INSERT INTO conversations (id, workspace, created_at, settled_at, at_rest, owner)
                       VALUES ($1, $2, $3, $4, TRUE, $5) ON CONFLICT DO NOTHING"""
        now, stored = time.time(), portable(workspace, self._home)
        return await self._db.change(statement, conversation_id, stored, now, now, owner) == 1

    async def find(self, conversation_id: str) -> Listing:
        """Raises `NotFoundError` if there is none."""
        name = encodable(conversation_id)
        if found := await self._list(f"{_LISTING} WHERE c.id = $1", name):
            return found[0]
        orphaned = """SELECT 1 FROM events WHERE conversation_id = $1
                      AND NOT EXISTS (SELECT 1 FROM conversations WHERE id = $1) LIMIT 1"""
        if await self._db.rows(orphaned, name):
            raise DamagedLogError(f"The database is damaged: it has the log of conversation {name}, but no entry.")
        raise no_such_conversation(conversation_id)

    async def resolve(self, name: str) -> str:
        """The id of the conversation that has this id, or else holds a run with it. An unknown name is returned."""
        query = (
            "SELECT conversation_id FROM runs WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM conversations WHERE id = $1)"
        )
        return str(next(iter(await self._db.column(query, encodable(name))), name))

    async def conversations(self) -> list[Listing]:
        """Every user's conversations, the latest first."""
        return await self._list(f"{_LISTING} {_LATEST_FIRST}")

    async def not_at_rest(self) -> list[Listing]:
        """Every user's conversations that may have work or a timer."""
        return await self._list(f"{_LISTING} WHERE NOT c.at_rest")

    async def with_live_run(self) -> list[Listing]:
        """The conversations of the data folder's owner whose run has not ended."""
        live = "SELECT conversation_id FROM runs WHERE owner IS NULL AND status IS NULL"
        return await self._list(f"{_LISTING} WHERE c.id IN ({live}) {_LATEST_FIRST}")

    async def page(self, owner: str | None, offset: int, limit: int) -> list[Listing]:
        """One owner's conversations, the latest first."""
        values = Values([limit, offset, offset + limit])
        own = f"SELECT id FROM conversations WHERE {values.owned(owner)}"
        latest = f"""c.id IN ({own} AND settled_at IS NULL UNION ALL SELECT id FROM (
                         {own} AND settled_at IS NOT NULL ORDER BY owner, settled_at DESC, id LIMIT $3) settled)"""
        return await self._list(f"{_LISTING} WHERE {latest} {_LATEST_FIRST} LIMIT $1 OFFSET $2", *values)

    async def named(self, conversation_ids: Collection[str]) -> list[Listing]:
        """Those of the conversations that exist, the latest first."""
        return await self._list(f"{_LISTING} WHERE c.id {self._db.among('$1')} {_LATEST_FIRST}", list(conversation_ids))

    async def heads(self, conversation_ids: Collection[str]) -> dict[str, int]:
        """The number of the latest event, for each of the conversations that exists."""
        query = f"SELECT c.id, coalesce({_HEAD}, 0) FROM conversations c WHERE c.id {self._db.among('$1')}"
        return dict(await self._db.rows(query, list(conversation_ids)))

    async def save_digest(self, conversation_id: str, seq: int, digest: str, status: str, *, at_rest: bool) -> None:
        """Store the digest of the log up to `seq`, unless the log has grown since.

        `status` is the live run's. `at_rest` means that the conversation has neither work nor a timer.
        """
        statement = """UPDATE conversations SET digest = $3, digest_seq = $2, at_rest = $4,
                           settled_at = (SELECT at FROM events WHERE conversation_id = $1 AND seq = $2)
                       WHERE id = $1 AND $2 = (SELECT max(seq) FROM events WHERE conversation_id = $1)"""
        of_live_run = "UPDATE runs SET standing = $2 WHERE conversation_id = $1 AND status IS NULL"

        def work(db: Connection) -> None:
            if db.execute(statement, (conversation_id, seq, _with_checksum(digest), at_rest)).rowcount:
                db.execute(of_live_run, (conversation_id, status))

        await self._db.write(work)

    async def rename(self, conversation_id: str, title: str) -> None:
        statement = "UPDATE conversations SET title = $1, searched_seq = NULL WHERE id = $2"
        await self._db.change(statement, title, conversation_id)

    async def delete(self, conversation_id: str) -> None:
        """Delete the conversation with its log, inbox and blobs."""
        await self._db.change("DELETE FROM conversations WHERE id = $1", conversation_id)

    async def _list(self, query: str, *values: object) -> list[Listing]:
        return await self._db.read(lambda db: listings(db, self._home, query, *values))


def listings(db: Connection, home: Path, query: str = _LISTING, *values: object) -> list[Listing]:
    return [_listing(home, *row) for row in db.execute(query, values).fetchall()]


def _listing(home: Path, name: Any, workspace: Any, at: Any, digest: Any, owner: Any, title: Any) -> Listing:
    if not (isinstance(name, str) and isinstance(workspace, str) and is_time(at)):
        raise StoreError(f"The database is damaged at conversation {str(name)[:80]!r}: restore it from a backup.")
    # A digest only saves reading the log, so one that is damaged is as good as none.
    sound = isinstance(digest, str) and digest == _with_checksum(digest.rpartition(_CHECKSUM_KEY)[0] + "}")
    return Listing(name, home / workspace, at, digest if sound else None, owner, title)


def _with_checksum(digest: str) -> str:
    """The JSON object, with its checksum as a last member."""
    return f"{digest[:-1]}{_CHECKSUM_KEY}{zlib.crc32(digest.encode())}}}"
