"""The store's connections to PostgreSQL, for queries and for notifications. Each is made again when it breaks."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress

import psycopg

from handrail.store.coordination import ASKED, DUE, OUTSIDE, PAUSED, Notifications
from handrail.store.database import OUTAGE_WAIT, Database, T, Work
from handrail.store.postgres.connection import POSTGRES, Address, PostgresConnection, is_refusal, migrate

_REST_SECONDS = 0.25
"""After a failure to connect, callers are told the same at once."""

_RETRY_SECONDS = 0.25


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


class PostgresNotifications(Notifications):
    """Triggers send the table and the conversation, for this process's writes too."""

    def __init__(self, address: Address) -> None:
        super().__init__()
        self._address = address

    async def _watch(self) -> None:
        while True:
            # Whoever next needs the database will report what is wrong with it.
            with suppress(psycopg.Error):
                async with await psycopg.AsyncConnection.connect(self._address.conninfo, autocommit=True) as db:
                    await db.execute("LISTEN handrail")
                    # Anything may have happened while nobody listened.
                    for name in list(self._subscriptions):
                        self.notify(name)
                    async for notice in db.notifies():
                        self._pass_on(*notice.payload.split(" ", 1))
            await asyncio.sleep(_RETRY_SECONDS)

    def _pass_on(self, table: str, name: str) -> None:
        if table == "pauses":
            self.notify(PAUSED)
            return
        self.notify(OUTSIDE, None if table == "users" else name)
        for topic in {"inbox": (name, DUE), "leases": (DUE,), "requests": (ASKED,)}.get(table, ()):
            self.notify(topic)
