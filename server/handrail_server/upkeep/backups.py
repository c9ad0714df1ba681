"""Backing up, restoring, and migrating into PostgreSQL. In a backup, a database of either kind is a SQLite file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from handrail.base.errors import BusyError, ConflictError, DamagedLogError, NotFoundError, UsageError
from handrail.base.files import locked
from handrail.base.settings import Settings
from handrail.runtime.state import Digest, Summary, digest_of
from handrail.store.catalogue import Listing, listings
from handrail.store.copying import BulkAccess, copy
from handrail.store.database import Connection
from handrail.store.database_choice import MARK_FILE, SQLITE_FILE, refuse_if_shared, refuse_if_unmigrated
from handrail.store.sqlite import transfer as sqlite
from handrail.store.store import needing_postgres, read_log
from handrail_server.upkeep import archive

SET_ASIDE = "config.restored.toml"


class Restored(NamedTuple):
    conversations: int
    made_at: float
    set_aside: bool
    """The folder had settings of its own."""


def upkeep_lock(home: Path) -> AbstractContextManager[None]:
    """The lock that keeps pruning from taking a file from under a backup."""
    return locked(home / "leases")


def check_backup(settings: Settings, path: Path) -> None:
    if os.path.lexists(path):
        raise ConflictError(f"{path} exists already: give the backup a new name.")
    if not path.parent.is_dir():
        raise NotFoundError(f"There is no folder {path.parent} to put the backup in.")
    if not settings.home.is_dir():
        raise NotFoundError(f"There is no data folder at {settings.home}: check HANDRAIL_HOME.")


def back_up(settings: Settings, path: Path) -> tuple[int, int]:
    """Returns how many conversations and files were saved. The store must have been opened."""
    home, path = settings.home, path.parent.resolve() / path.name
    with upkeep_lock(home), tempfile.TemporaryDirectory(prefix=archive.SCRATCH, dir=path.parent) as scratch:
        database, draft = Path(scratch, archive.DATABASE), Path(scratch, "draft")
        # The database is taken first, so each file that it names has been written.
        with _snapshot(settings) as source, sqlite.scratch(database, str(path)) as target:
            counts = copy(source, target)
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            files = archive.pack(stream, home, database, {Path(scratch), *_weights()})
            stream.flush()
            os.fsync(stream.fileno())
        check_backup(settings, path)
        draft.rename(path)
    return counts["conversations"], files


def restore(settings: Settings, path: Path) -> Restored:
    home = settings.home
    if not path.exists():
        raise NotFoundError(f"There is no backup at {path}.")
    if not settings.database_url:
        refuse_if_shared(home)
    # After an error, the stack takes back whatever was put in the data folder.
    with ExitStack() as undo:
        for folder in reversed([it for it in (home, *home.parents) if not it.exists()]):
            folder.mkdir(mode=0o700)
            undo.callback(folder.rmdir)
        with tempfile.TemporaryDirectory(prefix=archive.SCRATCH, dir=home) as scratch, ExitStack() as moved:
            manifest = archive.unpack(path, Path(scratch))
            places = _places(Path(scratch, archive.FILES), home)
            with sqlite.scratch(Path(scratch, archive.DATABASE), str(path)) as source, _empty(settings) as target:
                counts = _move(source, target, home)
                for unpacked, place in places.items():
                    unpacked.rename(place)
                    moved.callback(place.rename, unpacked)
            moved.pop_all()
            undo.pop_all()
    return Restored(counts["conversations"], manifest.made_at, any(a.name != b.name for a, b in places.items()))


def _places(files: Path, home: Path) -> dict[Path, Path]:
    places = {unpacked: home / unpacked.name for unpacked in sorted(files.iterdir())}
    if files / archive.CONFIG in places and os.path.lexists(home / archive.CONFIG):
        places.pop(files / SET_ASIDE, None)
        places[files / archive.CONFIG] = home / SET_ASIDE
    for place in places.values():
        if os.path.lexists(place):
            raise ConflictError(f"{place} exists already: set HANDRAIL_HOME to a new folder, and restore into that.")
    return places


def _snapshot(settings: Settings) -> AbstractContextManager[BulkAccess]:
    if not settings.database_url:
        return sqlite.snapshot(settings.home / SQLITE_FILE)
    from handrail.store.postgres import transfer as postgres

    return postgres.snapshot(settings.database_url)


@contextmanager
def _empty(settings: Settings) -> Iterator[BulkAccess]:
    home, path = settings.home, settings.home / SQLITE_FILE
    if settings.database_url:
        with needing_postgres():
            from handrail.store.postgres import transfer as postgres
        refuse_if_unmigrated(home)
        with postgres.exclusive(settings.database_url, home) as target:
            yield target
        return
    new = [it for it in (path, path.with_suffix(".lock")) if not it.exists()]
    try:
        with sqlite.exclusive(path) as own:
            yield own
    except BusyError:
        raise
    except BaseException:
        for made in new:
            made.unlink(missing_ok=True)
        raise


def _weights() -> Iterator[Path]:
    """Where models are downloaded to, which may have been set to lie in the data folder."""
    with suppress(ImportError):
        from huggingface_hub import constants

        yield from (Path(it).resolve() for it in (constants.HF_HUB_CACHE, constants.HF_ASSETS_CACHE))


def migrate(settings: Settings) -> dict[str, int]:
    """Move the database, and return how many rows each table has."""
    home, path = settings.home, settings.home / SQLITE_FILE
    if not settings.database_url:
        raise UsageError("Set HANDRAIL_DATABASE_URL to the empty PostgreSQL database to migrate into.")
    with needing_postgres():
        from handrail.store.postgres import transfer as postgres
    _refuse_if_done(home)
    if not path.is_file():
        raise NotFoundError(f"There is no {path} to migrate: check HANDRAIL_HOME.")
    # PostgreSQL is tried first, and SQLite is let go last.
    with ExitStack() as held, postgres.exclusive(settings.database_url, home) as target:
        source = held.enter_context(sqlite.exclusive(path))
        _refuse_if_done(home)
        return _move(source, target, home)


def _move(source: BulkAccess, target: BulkAccess, home: Path) -> dict[str, int]:
    counts = copy(source, target)
    target.schedule(_due(target.db, home))
    return counts


def _refuse_if_done(home: Path) -> None:
    if (home / MARK_FILE).exists():
        raise ConflictError(f"{home} belongs to a PostgreSQL database already, so there is nothing to migrate.")


def _due(db: Connection, home: Path) -> Iterator[tuple[str, float]]:
    """Each conversation that a server would take up at its start, with the time at which it needs a worker."""
    for listing in listings(db, home):
        try:
            digest = Digest.model_validate_json(listing.digest) if listing.digest else _folded(db, listing, home)
        except (ValueError, DamagedLogError):
            continue
        if digest.served and (at := listing.updated_at if digest.unfinished else digest.wake_at) is not None:
            yield listing.id, at


def _folded(db: Connection, listing: Listing, home: Path) -> Digest:
    summary = Summary(listing, home)
    summary.apply(read_log(db, listing.id))
    return digest_of(summary)
