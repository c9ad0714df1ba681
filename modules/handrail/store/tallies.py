"""What metrics have counted in each conversation's log, so that a log is read again only once it has grown."""

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from handrail.base.errors import StoreError
from handrail.base.text import encodable
from handrail.store.database import Connection, Queries, Values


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
