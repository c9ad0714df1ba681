"""One statement on a connection of its own, for a process that is too short-lived to open the store."""

from pathlib import Path
from typing import Any

import psycopg

from handrail.base.errors import StoreError
from handrail.store.database_choice import read_mark
from handrail.store.postgres.connection import Address
from handrail.store.postgres.schema import version_of


def first_row(url: str, home: str, statement: str, values: tuple[str, ...]) -> Any:
    address, mark = Address(url), read_mark(Path(home))
    try:
        with address.connect() as db:
            marked = "SELECT 1 FROM volume WHERE mark = $1"
            if not (version_of(db, address.shown) and db.execute(marked, [mark]).rowcount):
                raise StoreError(f"The database at {address.shown} is not the one that belongs to {home}.")
            return db.execute(statement, values).fetchone()
    except psycopg.Error as error:
        raise address.failure(error) from error
