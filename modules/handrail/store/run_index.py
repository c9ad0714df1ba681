"""Every run, by its id and by its owner. `indexing.py` writes it.

`status` is how a run ended. `standing` is the same, or for a live run what its conversation's last writer left.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from handrail.base.text import encodable
from handrail.store.database import Database, owned

_COLUMNS = (
    "owner, number, id, conversation_id, workflow, hash, revision, parent, standing, reason, started_at, ended_at"
)
# With `owner IS NULL`, PostgreSQL reads an index in order only if the owner is a part of that order.
_LATEST = "ORDER BY owner DESC, started_at DESC, number DESC"
_CONDITIONS = {
    "conversation_id": "conversation_id = :conversation_id",
    "workflow": "workflow = :workflow",
    "hash": "hash = :hash",
    "since": "started_at >= :since",
    "until": "started_at < :until",
}


class IndexedRun(NamedTuple):
    run_id: str
    conversation_id: str
    workflow: str
    hash: str
    revision: int
    parent: str | None
    status: str
    reason: str | None
    started_at: float
    ended_at: float | None


class RunIndex:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def conversation_of(self, run_id: str, owner: str | None) -> str | None:
        query = f"SELECT conversation_id FROM runs WHERE id = :id AND {owned('owner', owner)}"
        name = encodable(run_id)
        row = await self._db.read(lambda db: db.execute(query, {"id": name, "owner": owner}).fetchone())
        return row[0] if row else None

    async def conversation_of_any(self, run_id: str) -> str | None:
        """Whoever's it is: for the operator's commands."""
        name = encodable(run_id)
        rows = await self._db.rows("SELECT conversation_id FROM runs WHERE id = ?", (name,))
        return rows[0][0] if rows else None

    async def undigested(self, owner: str | None) -> list[tuple[str, str]]:
        """Each live run, with its conversation, of which only the log can say whether it runs or waits."""
        query = f"SELECT id, conversation_id FROM runs WHERE {owned('owner', owner)} AND standing IS NULL"
        return await self._db.rows(query, {"owner": owner})

    async def workflows(self, owner: str | None) -> list[str]:
        """The names of those that have a run. It skips through the index from one name to the next."""
        first = f"SELECT workflow FROM runs WHERE {owned('owner', owner)} AND workflow > {{}} ORDER BY owner, workflow"
        query = f"""WITH RECURSIVE names (name) AS (
                        SELECT CAST('' AS TEXT) UNION ALL
                        SELECT ({first.format("name")} LIMIT 1) FROM names WHERE name IS NOT NULL
                    ) SELECT name FROM names WHERE name != ''"""
        return sorted(name for (name,) in await self._db.rows(query, {"owner": owner}))

    async def page(
        self, owner: str | None, known: Mapping[str, str], only: Mapping[str, str | float], offset: int, limit: int
    ) -> list[IndexedRun]:
        """The latest first. `known` is the `undigested` runs' status; `only` is `status` and `_CONDITIONS`."""
        wanted = f"SELECT {_COLUMNS} FROM runs WHERE {_conditions(owner, only)}"
        if "status" in only:
            wanted = f"""SELECT * FROM ({wanted} AND standing = :status {_LATEST} LIMIT :reach) settled UNION ALL
                         {wanted} AND standing IS NULL AND id IN (SELECT value FROM json_each(:known))"""
        query = f"{wanted} {_LATEST} LIMIT :limit OFFSET :offset"
        fitting = json.dumps([name for name, status in known.items() if status == only.get("status")])
        values = {**only, "owner": owner, "known": fitting, "limit": limit, "offset": offset, "reach": offset + limit}
        found = (IndexedRun(*row[2:]) for row in await self._db.rows(query, values))
        return [it if it.status else it._replace(status=known.get(it.run_id, "running")) for it in found]


def _conditions(owner: str | None, only: Mapping[str, object]) -> str:
    """An expression hides a column from its indexes, where another condition narrows the search more."""
    conditions = {"owner": owned("owner", owner)} | {name: it for name, it in _CONDITIONS.items() if name in only}
    if "conversation_id" in only:
        conditions["owner"] = owned("(owner || '')", owner)
    elif "hash" in only and "workflow" in only:
        conditions["workflow"] = "workflow || '' = :workflow"
    return " AND ".join(conditions.values())
