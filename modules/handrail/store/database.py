"""What the store asks of a database.

A query is written once, in the SQL that SQLite and PostgreSQL share, and reaches either as it is written. Both take
`$1`, `$2` and so on as the marks of its values.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from handrail.store.schema import Dialect

T = TypeVar("T")

OUTAGE_WAIT = ContextVar("outage_wait", default=0.0)
"""Seconds for which a task waits out an outage. Whatever it writes must be safe to write twice."""


@contextmanager
def failing_at_once() -> Iterator[None]:
    """Within the block, the task's queries do not wait out an outage."""
    token = OUTAGE_WAIT.set(0)
    try:
        yield
    finally:
        OUTAGE_WAIT.reset(token)


class Connection(Protocol):
    def execute(self, statement: str, values: Sequence[Any] = ..., /) -> Any:
        """Returns a DB-API cursor."""

    def executemany(self, statement: str, values: Iterable[Sequence[Any]], /) -> object: ...

    def close(self) -> None: ...


Work = Callable[[Connection], T]


class Values(list[Any]):
    """The values of a query that is put together from parts."""

    def mark(self, value: object) -> str:
        """Add the value, and return its mark."""
        self.append(value)
        return f"${len(self)}"

    def owned(self, owner: str | None, column: str = "owner") -> str:
        """The condition that a row is the owner's, in a form for which both databases use an index."""
        return f"{column} IS NULL" if owner is None else f"{column} = {self.mark(owner)}"


class Database(ABC):
    """One connection on a thread of its own.

    Work is done in the order in which it is asked for, and a write goes through even if its caller is cancelled.
    """

    dialect: Dialect
    conflict: type[Exception]
    """What a broken key or reference raises within work."""
    _db: Connection | None = None

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")

    @abstractmethod
    async def read(self, work: Work[T]) -> T: ...

    @abstractmethod
    async def write(self, work: Work[T]) -> T:
        """Returns once the change is on disk. `work` may raise a `HandrailError` to undo its own part."""

    @abstractmethod
    async def matching(self, terms: Sequence[str], limit: int) -> list[str]:
        """The ids of the `search_documents` that have every term, from the highest number down."""

    async def aclose(self) -> None:
        await asyncio.wrap_future(self._thread.submit(lambda: self._db.close() if self._db else None))
        self._thread.shutdown()

    async def verify(self, table: str) -> None:  # noqa: B027
        """Raise `StoreError` if the table's indexes differ from its rows. A database server is left to check itself."""

    async def change(self, statement: str, *values: object) -> int:
        """Write with one statement. Returns how many rows it changed."""
        return await self.write(lambda db: int(db.execute(statement, values).rowcount))

    async def rows(self, query: str, *values: object) -> list[Any]:
        return await self.read(lambda db: list(db.execute(query, values)))

    async def column(self, query: str, *values: object) -> list[Any]:
        """The first value of each row."""
        return [row[0] for row in await self.rows(query, *values)]

    def among(self, mark: str) -> str:
        """Follows an expression, and tests that it is in the list that is bound to `mark`."""
        return self.dialect.among.format(mark)


class Queries:
    """The base of each part of the store that needs nothing but the database."""

    def __init__(self, db: Database) -> None:
        self._db = db
