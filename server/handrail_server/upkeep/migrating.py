"""Moving the data folder's SQLite database into PostgreSQL."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from handrail.base.errors import ConflictError, DamagedLogError, NotFoundError, UsageError
from handrail.base.settings import Settings
from handrail.runtime.state import Digest, Summary, digest_of
from handrail.store.catalogue import Listing, listings
from handrail.store.copying import BulkAccess, copy
from handrail.store.database import Connection
from handrail.store.database_choice import MARK_FILE, SQLITE_FILE
from handrail.store.sqlite import transfer as sqlite
from handrail.store.store import needing_postgres, read_log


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
        return move(source, target, home)


def move(source: BulkAccess, target: BulkAccess, home: Path) -> dict[str, int]:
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
