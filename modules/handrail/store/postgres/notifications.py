"""PostgreSQL's notifications. Triggers send the table and the conversation, for this process's writes too."""

import asyncio
from contextlib import suppress

import psycopg

from handrail.store.notifications import ASKED, DUE, OUTSIDE, PAUSED, Notifications
from handrail.store.postgres.connection import Address

_RETRY_SECONDS = 0.25


class PostgresNotifications(Notifications):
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
