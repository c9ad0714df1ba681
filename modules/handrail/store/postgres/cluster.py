"""What the processes of several machines share: the parts of a store in PostgreSQL, the volume, and pauses."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from handrail.base.errors import StoreError
from handrail.base.files import replace_file
from handrail.store.coordination import PAUSED, Notifications
from handrail.store.database import Connection, Database, failing_at_once
from handrail.store.database_choice import MARK_FILE, read_mark, refuse_if_unmigrated
from handrail.store.postgres.connection import Address
from handrail.store.postgres.database import PostgresDatabase, PostgresNotifications
from handrail.store.postgres.leases import Heartbeat, PostgresLeases
from handrail.store.postgres.schedule import Schedule


class Cluster:
    def __init__(self, url: str, home: Path, lease_seconds: float) -> None:
        address = Address(url)
        self.db = PostgresDatabase(address)
        self.notifications = PostgresNotifications(address)
        self.leases = PostgresLeases(self.db, lease_seconds)
        self.provider_pauses = ProviderPauses(self.db, self.notifications)
        self.schedule = Schedule(self.db)
        self.volume = Volume(self.db, self.leases.heartbeat, home)


class Volume:
    """Makes sure that every process sees the same files. Each shared folder has the database's mark in it."""

    def __init__(self, db: PostgresDatabase, heartbeat: Heartbeat, home: Path) -> None:
        self._db, self._heartbeat, self._home = db, heartbeat, home
        self._mark = ""
        self._checked: set[str] = set()
        heartbeat.folders = [str(home)]

    async def check_home(self) -> None:
        """The first process to use a database marks its data folder."""
        if self._mark:
            return
        if read_mark(self._home) is None:
            await asyncio.to_thread(refuse_if_unmigrated, self._home)

        def work(db: Connection) -> str:
            if (row := db.execute("SELECT mark FROM volume").fetchone()) is None:
                db.execute("LOCK TABLE volume")
                if (row := db.execute("SELECT mark FROM volume").fetchone()) is None:
                    refuse_if_unmigrated(self._home)
                    row = (read_mark(self._home) or secrets.token_hex(16),)
                    db.execute("INSERT INTO volume VALUES ($1)", row)
                    _write(self._home, row[0])
            return str(row[0])

        if (mark := await self._db.write(work)) != read_mark(self._home):
            raise StoreError(
                f"{self._home} is not the data folder that belongs to the database at {self._db.address.shown}: "
                "mount the shared volume, and set HANDRAIL_HOME to it."
            )
        self._mark = mark

    async def share(self, workspace: Path) -> None:
        """Mark the workspace, so that workers can check that they see it too."""
        await self.check_others()
        _write(workspace / ".handrail", self._mark)
        self._heartbeat.folders = [str(self._home), str(workspace / ".handrail")]
        await asyncio.to_thread(self._heartbeat.beat)

    async def check_others(self) -> None:
        """The log has whole paths, so each folder must be at the same place for everybody."""
        for folder, name in await self._db.rows("SELECT unnest(folders), name FROM live_processes"):
            if folder not in self._checked and read_mark(Path(folder)) != self._mark:
                shown = folder.removesuffix("/.handrail")
                raise UnsharedError(f"{shown}, which {name} uses, must be on a shared volume at the same path here.")
            self._checked.add(folder)


class UnsharedError(StoreError):
    pass


def _write(folder: Path, mark: str) -> None:
    try:
        replace_file(folder / MARK_FILE, mark + "\n")
    except OSError as error:
        raise StoreError(f"Can't write to {folder} ({error.strerror}).") from error


class ProviderPauses:
    """Pauses in the calls to a model's provider, shared between processes and timed by the database's clock.

    In an outage each process keeps its own pauses, so nothing here raises or waits for the database to come back.
    """

    def __init__(self, db: Database, notifications: Notifications) -> None:
        self._db = db
        self._notifications = notifications
        self._following: asyncio.Task[None] | None = None

    async def announce(self, provider: str, seconds: float) -> None:
        statement = """INSERT INTO pauses VALUES ($1, clock_timestamp() + make_interval(secs => $2))
                       ON CONFLICT (provider) DO UPDATE SET ends_at = excluded.ends_at
                       WHERE excluded.ends_at > pauses.ends_at RETURNING provider"""
        await self._try(statement, provider, seconds)

    async def follow(self, on_pause: Callable[[str, float], None]) -> None:
        self._following = self._following or asyncio.create_task(self._listen(on_pause))
        await self._read(on_pause)

    async def aclose(self) -> None:
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])

    async def _listen(self, on_pause: Callable[[str, float], None]) -> None:
        with self._notifications.listening(PAUSED) as subscription:
            while await subscription.wait():
                subscription.clear()
                await self._read(on_pause)

    async def _read(self, on_pause: Callable[[str, float], None]) -> None:
        query = "SELECT provider, extract(epoch FROM ends_at - now()) FROM pauses WHERE ends_at > now()"
        for provider, seconds in await self._try(query):
            on_pause(provider, float(seconds))

    async def _try(self, statement: str, *values: object) -> list[Any]:
        with failing_at_once(), suppress(StoreError):
            return await self._db.rows(statement, *values)
        return []
