"""SQLite's full-text index of `search_documents`.

It is not in `schema.py`, so that a backup holds only plain tables. A database that lacks it gets it on opening.
"""

import sqlite3
from collections.abc import Sequence

from handrail.store.database import Connection

_MADE = "SELECT 1 FROM sqlite_master WHERE name = 'full_text'"
_MAKING = (
    """CREATE VIRTUAL TABLE full_text USING fts5(
           terms, content = search_documents, content_rowid = number, detail = none, columnsize = 0,
           tokenize = "ascii tokenchars '#.,'"
       )""",
    # Going from the latest back, FTS5 decodes whole pages. At the default size, that is most of a search's time.
    "INSERT INTO full_text (full_text, rank) VALUES ('pgsz', 900)",
    """CREATE TRIGGER full_text_added AFTER INSERT ON search_documents BEGIN
           INSERT INTO full_text (rowid, terms) VALUES (NEW.number, NEW.terms);
       END""",
    """CREATE TRIGGER full_text_removed AFTER DELETE ON search_documents BEGIN
           INSERT INTO full_text (full_text, rowid, terms) VALUES ('delete', OLD.number, OLD.terms);
       END""",
    "INSERT INTO full_text (full_text) VALUES ('rebuild')",
)


def make_index(db: sqlite3.Connection) -> None:
    """The caller holds the lock for opening the database."""
    if not db.execute(_MADE).fetchone():
        with db:
            db.execute("BEGIN IMMEDIATE")
            for statement in _MAKING:
                db.execute(statement)


def matching(db: Connection, terms: Sequence[str], limit: int) -> list[str]:
    query = """SELECT id FROM search_documents WHERE number IN (
                   SELECT rowid FROM full_text WHERE full_text MATCH $1 ORDER BY rowid DESC LIMIT $2
               ) ORDER BY number DESC"""
    return [name for (name,) in db.execute(query, (" ".join(f'"{term}"' for term in terms), limit))]
