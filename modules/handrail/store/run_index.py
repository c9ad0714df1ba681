"""Every run, by its id and by its owner. `indexing.py` writes it.

`status` is how a run ended. `standing` is its `Run.state`: for a live run, as its conversation's last writer left it.
"""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from handrail.base.text import encodable, one_line
from handrail.store.database import Database, owned

_COLUMNS = """owner, number, id, conversation_id, workflow, hash, revision, parent, standing, reason,
              started_at, ended_at, task, inputs"""
# With `owner IS NULL`, PostgreSQL reads an index in order only if the owner is a part of that order.
_LATEST = "ORDER BY owner DESC, started_at DESC, number DESC"
_CONDITIONS = {
    "conversation_id": "conversation_id = :conversation_id",
    "ids": "id IN (SELECT value FROM json_each(:ids))",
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
    state: str
    reason: str | None
    started_at: float
    ended_at: float | None
    task: str
    inputs_summary: str


class RunIndex:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def conversation_of(self, run_id: str, owner: str | None) -> str | None:
        query = f"SELECT conversation_id FROM runs WHERE id = :id AND {owned('owner', owner)}"
        name = encodable(run_id)
        row = await self._db.read(lambda db: db.execute(query, {"id": name, "owner": owner}).fetchone())
        return row[0] if row else None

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

    async def subjects(self, run_ids: Collection[str]) -> dict[str, tuple[str, str]]:
        """Each one's task and inputs, as `page` gives them, whoever's it is."""
        query = "SELECT id, task, inputs FROM runs WHERE id IN (SELECT value FROM json_each(?))"
        return {name: _subject(*it) for name, *it in await self._db.rows(query, (json.dumps(list(run_ids)),))}

    async def page(
        self, owner: str | None, known: Mapping[str, str], only: Mapping[str, Any], offset: int, limit: int
    ) -> list[IndexedRun]:
        """The latest first. `known` is the `undigested` runs' state; `only` is `states` and `_CONDITIONS`."""
        wanted, states = f"SELECT {_COLUMNS} FROM runs WHERE {_conditions(owner, only)}", only.get("states", ())
        values = {**only, "owner": owner, "limit": limit, "offset": offset, "reach": offset + limit}
        values |= {f"is_{state}": state for state in states} | {"ids": json.dumps(only.get("ids"))}
        values |= {"known": json.dumps([name for name, state in known.items() if state in states])}
        if "states" in only:
            # One search for each state, since only then does an index give them in order.
            settled = [f"SELECT * FROM ({wanted} AND standing = :is_{it} {_LATEST} LIMIT :reach) {it}" for it in states]
            live = f"{wanted} AND standing IS NULL AND id IN (SELECT value FROM json_each(:known))"
            wanted = " UNION ALL ".join([*settled, live])
        rows = await self._db.rows(f"{wanted} {_LATEST} LIMIT :limit OFFSET :offset", values)
        found = (IndexedRun._make((*row[2:-2], *_subject(*row[-2:]))) for row in rows)
        return [it if it.state else it._replace(state=known.get(it.run_id, "running")) for it in found]


def _subject(task: object, inputs: object) -> tuple[str, str]:
    """Each on one line. The index holds only how they begin, and nothing of a log that was damaged."""
    named: list[str] = []
    with suppress(ValueError, AttributeError):
        for name, value in from_json(str(inputs), allow_partial="trailing-strings").items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            named += [f"{name}: {one_line(text, 80)}"] * (value not in (None, ""))
    return one_line(str(task or ""), 200), one_line(" · ".join(named), 400)


def _conditions(owner: str | None, only: Mapping[str, object]) -> str:
    """An expression hides a column from its indexes, where another condition narrows the search more."""
    conditions = {"owner": owned("owner", owner)} | {name: it for name, it in _CONDITIONS.items() if name in only}
    if "conversation_id" in only or "ids" in only:
        conditions["owner"] = owned("(owner || '')", owner)
    elif "hash" in only and "workflow" in only:
        conditions["workflow"] = "workflow || '' = :workflow"
    return " AND ".join(conditions.values())
