"""The store's connection to PostgreSQL, which is made again when it breaks."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import nullcontext

import psycopg

from handrail.store.database import OUTAGE_WAIT, Database, T, Work
from handrail.store.postgres.connection import Address, PostgresConnection, is_refusal
from handrail.store.postgres.schema import POSTGRES, migrate

_REST_SECONDS = 0.25
"""After a failure to connect, callers are told the same at once."""


class PostgresDatabase(Database):
    dialect = POSTGRES
    conflict = psycopg.IntegrityError

    def __init__(self, address: Address) -> None:
        self.address = address
        super().__init__()
        self._db: PostgresConnection | None = None
        self._unreachable: tuple[float, psycopg.Error] | None = None

    async def read(self, work: Work[T]) -> T:
        return await self._do(work, writes=False)

    async def write(self, work: Work[T]) -> T:
        return await self._do(work, writes=True)

    async def matching(self, terms: Sequence[str], limit: int) -> list[str]:
        [(ids,)] = await self.rows("SELECT search_matches(CAST($1 AS TEXT[]), $2)", list(terms), limit)
        return list(ids)

    async def _do(self, work: Work[T], *, writes: bool) -> T:
        deadline = time.monotonic() + OUTAGE_WAIT.get()
        while True:
            done = asyncio.wrap_future(self._thread.submit(self._attempt, work, writes))
            done.add_done_callback(lambda it: it.cancelled() or it.exception())
            try:
                return await asyncio.shield(done)
            except psycopg.Error as error:
                if is_refusal(error) or time.monotonic() >= deadline:
                    raise self.address.failure(error) from error
            await asyncio.sleep(_REST_SECONDS)

    def _attempt(self, work: Work[T], writes: bool, *, again: bool = True) -> T:
        """A connection that broke while idle shows it only now, so one more try is made if nothing was committed."""
        db, committing = self._connection(), False
        try:
            with db.transaction() if writes else nullcontext():
                result = work(db)
                committing = writes
        except psycopg.Error as error:
            if committing or is_refusal(error) or not again:
                raise
            return self._attempt(work, writes, again=False)
        return result

    def _connection(self) -> PostgresConnection:
        if self._db is None or self._db.closed:
            if self._unreachable and time.monotonic() < self._unreachable[0]:
                raise self._unreachable[1].with_traceback(None)
            try:
                db = self.address.connect()
            except psycopg.Error as error:
                self._unreachable = time.monotonic() + _REST_SECONDS, error
                raise
            try:
                migrate(db, self.address.shown)
            except BaseException:
                db.close()
                raise
            self._db = db
        return self._db
