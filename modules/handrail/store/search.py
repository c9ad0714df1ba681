"""Finding conversations and runs by their words.

Each has one row in `search_documents`, which the database's full-text index covers. A row that changes gets a new
number, so the highest numbers are the latest, and a search stops as soon as it has a page. Writers of logs spend
nothing on this: a search first brings the rows up to date, and a server does so now and then to leave it little to do.
"""

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from handrail.store.database import Connection, Database
from handrail.store.schema import UNSEARCHED
from handrail.store.search_terms import terms_of, terms_sought
from handrail.store.search_text import SEARCHED_EVENTS, text_of

Kind = Literal["conversation", "run"]

_CONVERSATIONS_A_WRITE, _EVENTS_A_READ = 50, 200
_LATEST = "(SELECT {} FROM events WHERE conversation_id = c.id ORDER BY seq DESC LIMIT 1)"
_BEHIND = f"""SELECT * FROM (
                  SELECT id, owner, title, searched_seq, coalesce({_LATEST.format("seq")}, 0) AS seq,
                      coalesce({_LATEST.format("at")}, created_at) AS at
                  FROM conversations c WHERE {UNSEARCHED} = 1
              ) unsearched WHERE coalesce(searched_seq, -1) != seq ORDER BY at"""
_EVENTS = f"""SELECT seq, type, CAST(data AS TEXT) FROM events WHERE conversation_id = $1 AND seq > $2 AND seq <= $3
              AND type IN {SEARCHED_EVENTS} ORDER BY seq LIMIT {_EVENTS_A_READ}"""


@dataclass
class _Update:
    """What a conversation's rows lack."""

    conversation_id: str
    owner: str | None
    title: str | None
    searched_seq: int | None
    """The last event that its rows hold. None if they must be written anew."""
    seq: int
    at: float
    terms: set[str] = field(default_factory=set)
    runs: dict[str, set[str]] = field(default_factory=dict)

    def read(self, events: Iterable[tuple[int, str, str]]) -> None:
        for _, event_type, data in events:
            # A damaged event is reported to whoever opens its log, and must not hide the others.
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                fact = json.loads(data)
                terms = terms_of(text_of(event_type, fact))
                self.terms |= terms
                if event_type == "run_started":
                    self.runs[fact["run_id"]] = terms


class Search:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = asyncio.Lock()

    async def find(self, kind: Kind, owner: str | None, words: str, limit: int) -> list[str]:
        """The ids of the conversations or runs that have all the words, the latest first. A run has its start's."""
        if not (terms := terms_sought(words)):
            return []
        await self.catch_up()
        return await self._db.matching([*terms, _scope(kind, owner)], limit)

    async def runs_with(self, run_ids: list[str], words: str) -> set[str]:
        """Those of the runs that have all of the words, as of the last `find`."""
        query = f"""SELECT d.id, d.terms FROM runs r
                    JOIN search_documents d ON d.conversation_id = r.conversation_id AND d.id = r.id
                    WHERE r.id {self._db.among("$1")}"""
        sought, rows = terms_sought(words), await self._db.rows(query, run_ids)
        return {name for name, terms in rows if sought <= set(str(terms).split())}

    async def catch_up(self) -> None:
        async with self._lock:
            behind = await self._db.rows(_BEHIND)
            for start in range(0, len(behind), _CONVERSATIONS_A_WRITE):
                updates = [await self._read(_Update(*row)) for row in behind[start : start + _CONVERSATIONS_A_WRITE]]
                await self._db.write(partial(_write, updates))

    async def _read(self, update: _Update) -> _Update:
        after = update.searched_seq or 0
        while events := await self._db.rows(_EVENTS, update.conversation_id, after, update.seq):
            await asyncio.to_thread(update.read, events)
            if len(events) < _EVENTS_A_READ:
                break
            after = events[-1][0]
        return update


def _scope(kind: Kind, owner: str | None) -> str:
    """A term that no word can be."""
    return f"#{kind}{(owner or '').encode().hex()}"


def _write(updates: list[_Update], db: Connection) -> None:
    for update in updates:
        # Another process may have been first, or have renamed or deleted it.
        statement = """UPDATE conversations SET searched_seq = $1
                       WHERE id = $2 AND coalesce(searched_seq, -1) = $3 AND coalesce(title, '') = $4"""
        former = -1 if update.searched_seq is None else update.searched_seq
        if db.execute(statement, (update.seq, update.conversation_id, former, update.title or "")).rowcount:
            _write_rows(db, update)


def _write_rows(db: Connection, update: _Update) -> None:
    name, terms = update.conversation_id, update.terms | terms_of(update.title or "")
    statement = "DELETE FROM search_documents WHERE conversation_id = $1 AND id = conversation_id RETURNING *"
    place = None
    for number, _, _, seq, stored in db.execute(statement, (name,)).fetchall():
        if update.searched_seq is not None:
            terms.update(str(stored).split())
        if seq == update.seq:
            # It was only renamed, which moves nothing in a list.
            place = number
    rows = [(run_id, it | {_scope("run", update.owner)}) for run_id, it in update.runs.items()]
    for document_id, its_terms in (*rows, (name, terms | {_scope("conversation", update.owner)})):
        values = {"id": document_id, "conversation_id": name, "seq": update.seq, "terms": " ".join(sorted(its_terms))}
        values |= {"number": place} if place and document_id == name else {}
        columns, marks = ", ".join(values), ", ".join(f"${it + 1}" for it in range(len(values)))
        db.execute(
            f"INSERT INTO search_documents ({columns}) VALUES ({marks}) ON CONFLICT DO NOTHING", [*values.values()]
        )
