"""Finding conversations and runs by their words.

Each has one row in `search_documents`, which the database's full-text index covers. A row that changes gets a new
number, so the highest numbers are the latest, and a search stops as soon as it has a page. Writers of logs spend
nothing on this: a search first brings the rows up to date, and a server does so now and then to leave it little to do.

A search finds the beginnings of words, without regard to case or accents. Every beginning is a term of its own, since
both databases can skip through the index for a whole term, and must read all of its matches for a prefix. A script that
has no spaces, such as Chinese, gives each character and each pair of neighbours, so that any part of it can be found.
"""

import asyncio
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from handrail.store.database import Connection, Database
from handrail.store.schema import UNSEARCHED

_FIELDS = {
    "message_added": ("message.text", "typed", "attachments.name"),
    "replied": ("message.text",),
    "addressed": ("text",),
    "plan_started": ("task",),
    "run_started": ("run_id", "workflow.name", "task", "inputs", "feedback.text"),
    "report_made": ("report.summary", "report.output"),
    "stage_finished": ("report.summary", "report.output"),
    "routed": ("reason",),
    "reviewed": ("feedback",),
    "requested": ("request.prompt", "request.detail", "request.values"),
    "endorsed": ("answer.text", "answer.fields"),
    "answered": ("answer.text", "answer.fields"),
}

Kind = Literal["conversation", "run"]

_CONVERSATIONS_A_WRITE, _EVENTS_A_READ = 50, 200
_LATEST = "(SELECT {} FROM events WHERE conversation_id = c.id ORDER BY seq DESC LIMIT 1)"
_BEHIND = f"""SELECT * FROM (
                  SELECT id, owner, title, searched_seq, coalesce({_LATEST.format("seq")}, 0) AS seq,
                      coalesce({_LATEST.format("at")}, created_at) AS at
                  FROM conversations c WHERE {UNSEARCHED} = 1
              ) unsearched WHERE coalesce(searched_seq, -1) != seq ORDER BY at"""
_EVENTS = f"""SELECT seq, type, CAST(data AS TEXT) FROM events WHERE conversation_id = $1 AND seq > $2 AND seq <= $3
              AND type IN {tuple(_FIELDS)} ORDER BY seq LIMIT {_EVENTS_A_READ}"""

_LONGEST = 24
"""A longer word is told from others by this many characters."""
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
    "\u2600-\u27bf\U0001f300-\U0001faff"  # Emoji
    "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3"  # Japanese and Korean
    "\u3400-\u9fff\U00020000-\U000323af"  # Chinese
)
# The vowel signs of India's scripts are no letters to `\w`. A number such as 1,240.50 is one word.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff]|(?<=\d)[.,](?=\d))+)")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ACCENT = re.compile("[\u0300-\u036f]")


def _text_of(event_type: str, fact: Any) -> str:
    """What can be searched: what people and agents said and decided, but not the work of tools."""
    fields = _FIELDS[event_type]
    # A field at its default is not stored: no thread is the chat's own, and no origin is the user.
    if event_type in ("message_added", "replied") and "thread" in fact:
        return ""
    if event_type == "message_added" and ("typed" in fact or "origin" in fact["message"]):
        fields = fields[1:]
    return "\n".join(text for field in fields for text in _texts(fact, field.split(".")))


def _texts(value: Any, path: list[str]) -> Iterator[str]:
    if isinstance(value, list | dict):
        if isinstance(value, dict) and path:
            yield from _texts(value.get(path[0]), path[1:])
        else:
            for item in value.values() if isinstance(value, dict) else value:
                yield from _texts(item, path)
    elif not (value is None or isinstance(value, bool)):
        yield value if isinstance(value, str) else json.dumps(value)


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
                terms = terms_of(_text_of(event_type, fact))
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


def terms_of(text: str) -> set[str]:
    """All that it can be found by. The parts of `refreshToken` or `ORD1043` count as words too."""
    terms: set[str] = set()
    for unspaced, word in _words(text):
        terms.update(unspaced, _pairs(unspaced))
        for part in {word, word.replace(",", ""), *_PART.findall(word)}:
            folded = part.casefold()[:_LONGEST]
            terms.update(folded[:end] for end in range(1, len(folded) + 1))
    return terms


def terms_sought(words: str) -> set[str]:
    """A text matches if it has every one."""
    terms: set[str] = set()
    for unspaced, word in _words(words):
        terms.update(_pairs(unspaced) if len(unspaced) > 1 else [unspaced or word.casefold()[:_LONGEST]])
    return terms


def _words(text: str) -> set[tuple[str, str]]:
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return set(_WORD.findall(plain))


def _pairs(unspaced: str) -> Iterator[str]:
    return (unspaced[start : start + 2] for start in range(len(unspaced) - 1))
