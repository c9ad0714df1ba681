"""Making sure that every process sees the same files. A folder of the shared volume has the database's mark in it."""

import asyncio
import secrets
from pathlib import Path

from handrail.base.errors import StoreError
from handrail.base.files import replace_file
from handrail.store.database import Connection
from handrail.store.database_choice import MARK_FILE, read_mark, refuse_if_unmigrated
from handrail.store.postgres.database import PostgresDatabase
from handrail.store.postgres.heartbeat import Heartbeat


class Volume:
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
                    db.execute(
                        "INSERT INTO volume VALUES ($1)", row := (read_mark(self._home) or secrets.token_hex(16),)
                    )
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
