"""Connecting to PostgreSQL, and putting its failures into words."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from handrail.base.errors import StoreError, UnreachableError, UsageError

# Without these, a host that has vanished holds a caller for many minutes.
_DEFAULTS = {
    "application_name": "handrail",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
# A process that is paused within a transaction must not keep its row locks.
_OPTIONS = "-c idle_in_transaction_session_timeout=5000"


class PostgresConnection(psycopg.Connection[Any]):
    def executemany(self, statement: str, values: Iterable[Sequence[Any]], /) -> None:
        self.cursor().executemany(statement, values)


class _TextDumper(Dumper):
    """PostgreSQL's text can't hold U+0000. Events are JSON, where it is an escape, so they stay as they are."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\ufffd").encode()


class Address:
    def __init__(self, url: str) -> None:
        try:
            given = {name: str(value) for name, value in conninfo_to_dict(url.strip()).items()}
            _check(given)
        except (psycopg.ProgrammingError, ValueError):
            # The library's message may quote the password.
            raise UsageError(
                "The database_url setting must look like postgresql://USER:PASSWORD@HOST/NAME, "
                "with signs in the password percent-encoded."
            ) from None
        options = f"{_OPTIONS} {given.get('options', '')}"
        self.conninfo = make_conninfo("", **(_DEFAULTS | given | {"options": options, "client_encoding": "UTF8"}))
        self.shown = f"{given.get('host', 'localhost')}:{given.get('port', '5432')}/{given.get('dbname', '')}"

    def connect(self) -> PostgresConnection:
        """A raw cursor sends a statement as it is written, with PostgreSQL's own marks."""
        db = PostgresConnection.connect(self.conninfo, autocommit=True, cursor_factory=psycopg.RawCursor)
        db.adapters.register_dumper(str, _TextDumper)
        return db

    def failure(self, error: psycopg.Error) -> StoreError:
        cause = (str(error).splitlines() or [type(error).__name__])[0].rpartition("failed: ")[2].strip(" .")
        if isinstance(error, psycopg.OperationalError) and not is_refusal(error):
            return UnreachableError(
                f"Can't reach PostgreSQL at {self.shown} ({cause}): check it and HANDRAIL_DATABASE_URL."
            )
        return StoreError(f"PostgreSQL at {self.shown} refused a query ({cause}).")


def _check(given: dict[str, str]) -> None:
    """A `/` or `@` in a password moves the rest of it into the parts that messages show."""
    hosts, ports = given.get("host", ""), given.get("port", "")
    if "@" in hosts + given.get("dbname", "") or not re.fullmatch(r"[0-9,]*", ports) or not hosts.isprintable():
        raise ValueError("a part is out of place")
    for host in hosts.split(","):
        if not host.startswith("/"):
            host.encode("idna")


def is_refusal(error: psycopg.Error) -> bool:
    """The server is there and has answered, so trying again at once would not help."""
    retryable = ("08", "25P03", "40", "57P")
    if error.sqlstate:
        return not error.sqlstate.startswith(retryable)
    return not isinstance(error, psycopg.OperationalError)
