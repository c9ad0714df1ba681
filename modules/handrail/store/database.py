"""What the store asks of a database. Queries are written once, in the SQL that SQLite and PostgreSQL share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

PATIENCE = ContextVar("patience", default=0.0)
"""Seconds for which a task waits out an outage. Whatever it writes must be safe to write twice."""


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """Values are marked `?` or `:name`."""

    def execute(self, statement: str, values: Any = ..., /) -> Rows: ...
    def executemany(self, statement: str, values: Iterable[Any], /) -> object: ...


Work = Callable[[Connection], T]


class Database(ABC):
    """Work is done in the order in which it is asked for, and a write goes through even if its caller is cancelled."""

    conflict: type[Exception]
    """What a broken key or reference raises within work."""

    @abstractmethod
    async def read(self, work: Work[T]) -> T: ...

    @abstractmethod
    async def write(self, work: Work[T]) -> T:
        """Returns once the change is on disk. `work` may raise a `HandrailError` to undo its own part."""

    @abstractmethod
    async def matching(self, terms: Sequence[str], limit: int) -> list[str]:
        """The ids of the `search_documents` that have every term, from the highest number down."""

    @abstractmethod
    async def aclose(self) -> None: ...

    async def change(self, statement: str, *values: object) -> int:
        """Write with one statement. Returns how many rows it changed."""
        return await self.write(lambda db: db.execute(statement, values).rowcount)

    async def verify(self, table: str) -> None:  # noqa: B027
        """Raise `StoreError` if the table's indexes differ from its rows. A database server is left to check itself."""

    async def rows(self, query: str, values: Any = ()) -> list[Any]:
        return await self.read(lambda db: db.execute(query, values).fetchall())


def owned(column: str, owner: str | None) -> str:
    """A condition with `:owner` in it, in a form for which both databases use an index."""
    return f"{column} IS NULL" if owner is None else f"{column} = :owner"
