"""Every run, by its id and by its owner. A run's row is written with its events, so it never lags the log.

The column `status` is how a run ended. The column `standing` is its `Run.state`: for a live run, as its
conversation's last writer left it.

A tally is what metrics have counted in a conversation's runs, so that its log is read again only once it has grown.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

from pydantic_core import from_json

from handrail.base.errors import StoreError
from handrail.base.text import encodable, one_line
from handrail.store.codec import Row
from handrail.store.database import Connection, Queries, Values

OF_RUNS = ("run_started", "run_ended", "run_resumed")
_KEPT_CHARACTERS = 4000
"""How much of a run's task and of its inputs the index holds. Lists show only how they begin."""
_COLUMNS = """owner, number, id, conversation_id, workflow, hash, revision, parent, standing, reason,
              started_at, ended_at, task, inputs"""
# With `owner IS NULL`, PostgreSQL reads an index in order only if the owner is a part of that order.
_LATEST = "ORDER BY owner DESC, started_at DESC, number DESC"
_COMPARISONS = {
    "conversation_id": "conversation_id =",
    "workflow": "workflow =",
    "hash": "hash =",
    "since": "started_at >=",
    "until": "started_at <",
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


class RunIndex(Queries):
    async def conversation_of(self, run_id: str, owner: str | None) -> str | None:
        values = Values([encodable(run_id)])
        query = f"SELECT conversation_id FROM runs WHERE id = $1 AND {values.owned(owner)}"
        return next(iter(await self._db.column(query, *values)), None)

    async def of_unknown_state(self, owner: str | None) -> list[tuple[str, str]]:
        """Each live run, with its conversation, of which only the log can say whether it runs or waits."""
        values = Values()
        query = f"SELECT id, conversation_id FROM runs WHERE {values.owned(owner)} AND standing IS NULL"
        return await self._db.rows(query, *values)

    async def workflows(self, owner: str | None) -> list[str]:
        """The names of the workflows that have a run. The query skips through the index from one name to the next."""
        values = Values()
        following = (
            f"SELECT workflow FROM runs WHERE {values.owned(owner)} AND workflow > name ORDER BY owner, workflow"
        )
        query = f"""WITH RECURSIVE names (name) AS (
                        SELECT CAST('' AS TEXT) UNION ALL SELECT ({following} LIMIT 1) FROM names WHERE name IS NOT NULL
                    ) SELECT name FROM names WHERE name != ''"""
        return sorted(await self._db.column(query, *values))

    async def subjects(self, run_ids: Collection[str]) -> dict[str, tuple[str, str]]:
        """Each run's task and inputs, as `page` gives them, whoever owns it."""
        query = f"SELECT id, task, inputs FROM runs WHERE id {self._db.among('$1')}"
        return {name: _subject(*it) for name, *it in await self._db.rows(query, list(run_ids))}

    async def page(
        self, owner: str | None, known: Mapping[str, str], only: Mapping[str, Any], offset: int, limit: int
    ) -> list[IndexedRun]:
        """The owner's runs, the latest first.

        `known` has the state of each `of_unknown_state` run. `only` filters by `states`, `ids` and the `_COMPARISONS`.
        """
        values, reach = Values([limit, offset]), offset + limit
        wanted = f"SELECT {_COLUMNS} FROM runs WHERE {self._conditions(owner, only, values)}"
        if (states := only.get("states")) is not None:
            # One search for each state, since only then does an index give them in order.
            settled = [
                f"SELECT * FROM ({wanted} AND standing = {values.mark(it)} {_LATEST} LIMIT {values.mark(reach)}) {it}"
                for it in states
            ]
            live = self._db.among(values.mark([name for name, state in known.items() if state in states]))
            wanted = " UNION ALL ".join([*settled, f"{wanted} AND standing IS NULL AND id {live}"])
        rows = await self._db.rows(f"{wanted} {_LATEST} LIMIT $1 OFFSET $2", *values)
        found = (IndexedRun._make((*row[2:-2], *_subject(*row[-2:]))) for row in rows)
        return [it if it.state else it._replace(state=known.get(it.run_id, "running")) for it in found]

    def _conditions(self, owner: str | None, only: Mapping[str, Any], values: Values) -> str:
        """An expression hides a column from its indexes, where another condition narrows the search more."""
        comparisons = _COMPARISONS | ({"workflow": "workflow || '' ="} if "hash" in only else {})
        conditions = [values.owned(owner, "(owner || '')" if only.keys() & {"conversation_id", "ids"} else "owner")]
        conditions += [f"{it} {values.mark(only[name])}" for name, it in comparisons.items() if name in only]
        if "ids" in only:
            conditions.append(f"id {self._db.among(values.mark(list(only['ids'])))}")
        return " AND ".join(conditions)


def _subject(task: object, inputs: object) -> tuple[str, str]:
    """The task and the inputs, each on one line. The index holds only their start, and nothing of a damaged log."""
    named: list[str] = []
    with suppress(ValueError, AttributeError):
        for name, value in from_json(str(inputs), allow_partial="trailing-strings").items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            named += [f"{name}: {one_line(text, 80)}"] * (value not in (None, ""))
    return one_line(str(task or ""), 200), one_line(" · ".join(named), 400)


def describe_run(db: Connection, started: dict[str, Any], at: float) -> None:
    """Store the task and inputs of a `run_started` event. A run that ended as this revision of it began was amended."""
    task, inputs = started["task"].replace("\0", "\ufffd"), json.dumps(started.get("inputs", {}), ensure_ascii=False)
    statement = "UPDATE runs SET task = $2, inputs = $3 WHERE id = $1"
    db.execute(statement, (started["run_id"], task[:_KEPT_CHARACTERS], inputs[:_KEPT_CHARACTERS]))
    if parent := started.get("parent"):
        db.execute("UPDATE runs SET standing = 'amended' WHERE id = $1 AND ended_at = $2", (parent, at))


def index_run(db: Connection, conversation_id: str, row: Row) -> None:
    fact: dict[str, Any] = json.loads(row.data)
    if row.type == "run_started":
        definition = (fact["workflow"]["name"], fact["hash"], fact.get("revision", 1), fact.get("parent"))
        db.execute(
            """INSERT INTO runs (id, conversation_id, owner, started_at, workflow, hash, revision, parent)
               SELECT $2, id, owner, $3, $4, $5, $6, $7 FROM conversations WHERE id = $1 ON CONFLICT DO NOTHING""",
            (conversation_id, fact["run_id"], row.at, *definition),
        )
        describe_run(db, fact, row.at)
    else:
        end = (fact["status"], fact.get("reason"), row.at) if row.type == "run_ended" else (None, None, None)
        statement = "UPDATE runs SET standing = $1, status = $2, reason = $3, ended_at = $4 WHERE id = $5"
        db.execute(statement, (end[0], *end, fact["run_id"]))


class Everyone(Enum):
    """Stands in place of an owner, to select every user's runs."""

    EVERYONE = "everyone"


EVERYONE = Everyone.EVERYONE


class Tallied(NamedTuple):
    conversation_id: str
    seq: int
    """The number of the log's latest event."""
    data: str | None
    """The stored tally, or None unless it reaches that event and is in the wanted form."""


class Tallies(Queries):
    async def since(self, at: float, owner: str | Everyone | None, workflow: str | None, form: int) -> list[Tallied]:
        """The conversations in which a run has started since then."""
        values = Values([at])
        whose = "TRUE" if isinstance(owner, Everyone) else values.owned(owner)
        named = "TRUE" if workflow is None else f"workflow = {values.mark(encodable(workflow))}"
        return await self._with(f"started_at >= $1 AND {whose} AND {named}", form, values)

    async def of_runs(self, run_ids: Sequence[str], owner: str | None, form: int) -> list[Tallied]:
        """The conversations of those runs. The expression keeps the search to the index of ids."""
        values = Values([[encodable(it) for it in run_ids]])
        whose = values.owned(owner, "(owner || '')")
        return await self._with(f"id {self._db.among('$1')} AND {whose}", form, values)

    async def _with(self, runs: str, form: int, values: Values) -> list[Tallied]:
        query = f"""
            SELECT h.id, h.seq, t.data FROM (
                SELECT r.id, (SELECT max(seq) FROM events WHERE conversation_id = r.id) AS seq
                FROM (SELECT DISTINCT conversation_id AS id FROM runs WHERE {runs}) r
            ) h LEFT JOIN tallies t ON t.conversation_id = h.id AND t.seq = h.seq AND t.form = {values.mark(form)}"""
        return [Tallied(*row) for row in await self._db.rows(query, *values)]

    async def keep(self, counted: Sequence[Tallied], form: int) -> None:
        """Store the tallies. They can be counted again, so a full disk or a deleted conversation is no error."""
        statement = """INSERT INTO tallies SELECT id, $1, $2, $3 FROM conversations WHERE id = $4
                       ON CONFLICT (conversation_id)
                       DO UPDATE SET seq = excluded.seq, form = excluded.form, data = excluded.data"""

        def work(db: Connection) -> None:
            try:
                db.executemany(statement, [(it.seq, form, it.data, it.conversation_id) for it in counted])
            except self._db.conflict as error:
                raise StoreError("A conversation was deleted.") from error

        with suppress(StoreError):
            await self._db.write(work)
