"""One statement on a connection of its own, for a process that is too short-lived to open the store."""

from pathlib import Path
from typing import Any

import psycopg

from handrail.base.errors import StoreError
from handrail.store.database_choice import MARK_FILE
from handrail.store.postgres.connection import Address, Translating
from handrail.store.postgres.migrations import version_of


def first_row(url: str, home: str, statement: str, values: tuple[str, ...]) -> Any:
    address, mark = Address(url), Path(home, MARK_FILE).read_text("utf-8-sig", "replace").strip()
    try:
        with address.connect() as db:
            if not (version_of(db, address) and db.execute("SELECT 1 FROM volume WHERE mark = %s", (mark,)).rowcount):
                raise StoreError(f"The database at {address.shown} is not the one that belongs to {home}.")
            return Translating(db).execute(statement, values).fetchone()
    except psycopg.Error as error:
        raise address.failure(error) from error
