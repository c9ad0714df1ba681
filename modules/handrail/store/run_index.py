"""Every run, by its id and by its owner. `indexing.py` writes it."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from handrail.store.database import Database, owned

_LIVE_STATUS = "coalesce(json_extract(:known, '$.\"' || r.id || '\"'), json_extract(c.digest, '$.status'), 'running')"
_STATUS = f"coalesce(r.status, {_LIVE_STATUS})"
_RUNS = "runs r JOIN conversations c ON c.id = r.conversation_id"


class IndexedRun(NamedTuple):
    run_id: str
    conversation_id: str
    workflow: str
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
        name = run_id.encode(errors="replace").decode()
        row = await self._db.read(lambda db: db.execute(query, {"id": name, "owner": owner}).fetchone())
        return row[0] if row else None

    async def undigested(self, owner: str | None) -> list[tuple[str, str]]:
        """Each live run, with its conversation, of which only the log can say whether it runs or waits."""
        query = f"""SELECT r.id, c.id FROM {_RUNS} WHERE {owned("r.owner", owner)} AND r.status IS NULL
                    AND coalesce(c.digest_seq, 0) != (SELECT max(seq) FROM events WHERE conversation_id = c.id)"""
        return await self._db.rows(query, {"owner": owner})

    async def page(
        self, owner: str | None, known: Mapping[str, str], only: Mapping[str, str], offset: int, limit: int
    ) -> list[IndexedRun]:
        """The latest first. `known` has the status of the `undigested` ones, and `only` the wanted column values."""
        columns = {"status": _STATUS, "workflow": "r.workflow", "conversation_id": "c.id"}
        wanted = "".join(f" AND {columns[name]} = :{name}" for name in only)
        query = f"""SELECT r.id, c.id, r.workflow, r.revision, r.parent, {_STATUS}, r.reason, r.started_at, r.ended_at
                    FROM {_RUNS} WHERE {owned("r.owner", owner)} {wanted}
                    ORDER BY r.number DESC LIMIT :limit OFFSET :offset"""
        values = {**only, "owner": owner, "known": json.dumps(dict(known)), "limit": limit, "offset": offset}
        return await self._db.read(lambda db: [IndexedRun(*row) for row in db.execute(query, values)])
